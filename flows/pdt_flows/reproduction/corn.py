"""Figure 4: a horseshoe regression of corn spectra, on which ADVI fails."""

from collections.abc import Iterator

import pandas as pd

from pdt.reproduction.panels import Panel, mean_by
from pdt.reproduction.published import corn_table
from pdt.reproduction.synthetic import corn_stand_in
from pdt_flows.reproduction.bench import COMPARED, LOSSES, Bench, Case
from pdt_tasks.sweeps import QUANTILE_ONLY, AsRun, BestConstant, PlugIn

SHOWN_LOSSES = ("squared", "tilted 0.5")
NUTS = "inference={algorithm: nuts, iterations: 300, options: {chains: 2, iter_sampling: 500}}"
BRIEF_NUTS = "inference={algorithm: nuts, iterations: 50, options: {chains: 1, max_treedepth: 3}}"


def reproduce(bench: Bench) -> list[Panel]:
    config = bench.example("corn", corn_stand_in() if bench.quick else corn_table(bench.data))
    results = bench.sweep(config, list(_cases(bench)))
    return [_panel(loss, results[results["loss"] == loss]) for loss in SHOWN_LOSSES]


def _cases(bench: Bench) -> Iterator[Case]:
    nuts = bench.choose(full=NUTS, quick=BRIEF_NUTS)
    shorter = bench.choose(full=(), quick=("inference.iterations=200", "features.draws=200"))
    for loss in SHOWN_LOSSES:
        yield Case(PlugIn("NUTS"), {"loss": loss}, (LOSSES[loss], *shorter, nuts))
        yield Case(BestConstant(), {"loss": loss}, (LOSSES[loss], *shorter))
        for seed in range(1, bench.choose(full=11, quick=2)):
            overrides = (LOSSES[loss], *shorter, f"seed={seed}")
            for contender in (PlugIn(), QUANTILE_ONLY, bench.recipe(0, 1), AsRun()):
                yield Case(contender, {"loss": loss, "seed": seed}, overrides)


def _panel(loss: str, results: pd.DataFrame) -> Panel:
    references = results[results["seed"].isna()].set_index("method")["risk"]
    table = mean_by(results, "seed")[COMPARED].assign(**dict(references))
    name, title = f"figure4-{loss.split()[0]}", f"Risk by ADVI's seed, {loss} loss"
    return Panel(name, title, table, axes={"yscale": "log"})
