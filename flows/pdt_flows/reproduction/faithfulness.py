"""Figure 5: a straight line fitted to a sine, and a prior that keeps decisions on the line."""

import pandas as pd

from pdt.reproduction.panels import Panel
from pdt.reproduction.synthetic import sine_table
from pdt.storage import saved
from pdt_flows.reproduction.bench import Bench, Case
from pdt_tasks.sweeps import QUANTILE_ONLY, AsRun, PlugIn

CONTENDERS = (
    PlugIn(),
    AsRun(),
    AsRun("committee, λ = 100", ("prior.weight=100",)),
    QUANTILE_ONLY,
)


def reproduce(bench: Bench) -> list[Panel]:
    table = sine_table()
    one_chain = bench.choose(full=(), quick=("inference.options.chains=1",))
    cases = [Case(each, {}, one_chain) for each in (bench.recipe(0, 0.0005, 0.01, 1), *CONTENDERS)]
    results = bench.sweep(bench.example("faithfulness", table), cases).set_index("method")
    points = table[table["split"] == "test"].set_index("x")
    decisions = pd.DataFrame(dict(results["decisions"].map(saved.load)), index=points.index)
    distances = decisions.sub(decisions["plug-in"], axis="index").abs().mean()
    summary = pd.DataFrame({"test risk": results["risk"], "distance from the line": distances})
    summary = summary.T.rename_axis("measure")
    curves = pd.concat([points["y"].rename("outcome"), decisions], axis="columns")
    return [
        Panel("figure5", "Decisions under the tilted 0.9 loss", curves, "y", "curves"),
        Panel("figure5-distances", "Risk against faithfulness", summary, "Mean", "bars"),
    ]
