"""Figure 3: a multilevel model of radon, with ADVI cut short."""

from collections.abc import Iterator
from itertools import product

from pdt.reproduction.panels import Panel, mean_by
from pdt_flows.reproduction.bench import COMPARED, Bench, Case
from pdt_tasks.sweeps import QUANTILE_ONLY, AsRun, BestConstant, PlugIn

ITERATIONS = (10, 30, 100, 300, 1000, 10_000)
SWEPT_ITERATIONS = 1000
PRIOR_WEIGHTS = (0, 0.01, 0.1, 1, 10, 100)


def reproduce(bench: Bench) -> list[Panel]:
    results = bench.sweep(bench.example("radon"), list(_cases(bench)))
    risks = results.groupby("method")["risk"].mean()
    references = {name: risks[name] for name in ("best constant", "NUTS")}
    top = mean_by(results, "iterations")[COMPARED].assign(**references)
    swept = results[results["iterations"] == SWEPT_ITERATIONS].assign(method="recipe")
    levels = {name: top[name][SWEPT_ITERATIONS] for name in ("plug-in", "committee", "NUTS")}
    bottom = mean_by(swept, "λ").assign(**levels)
    excess = (top[COMPARED].mean() - risks["NUTS"]).rename_axis("method").to_frame("excess")
    return [
        Panel("figure3-top", "Risk by the length of the fit, tilted 0.5 loss", top),
        Panel("figure3-bottom", "The bootstrap prior's weight, at 1,000 iterations", bottom),
        Panel("figure3-excess", "Mean over the lengths of the fit", excess, "Above NUTS", "bars"),
    ]


def _cases(bench: Bench) -> Iterator[Case]:
    yield Case(PlugIn("NUTS"), {}, ("inference={algorithm: nuts}",))
    yield Case(BestConstant(), {})
    lengths = bench.choose(full=ITERATIONS, quick=(10, SWEPT_ITERATIONS))
    for iterations, seed in product(lengths, range(1, bench.choose(full=7, quick=2))):
        overrides = (
            f"inference.iterations={iterations}",
            "inference.options={tol_rel_obj: 0.0001}",  # as in the paper, Stan adapts the step size
            f"seed={seed}",
        )
        recipe = bench.recipe(*(PRIOR_WEIGHTS if iterations == SWEPT_ITERATIONS else (0, 1)))
        for contender in (recipe, AsRun(), QUANTILE_ONLY, PlugIn()):
            yield Case(contender, {"iterations": iterations, "seed": seed}, overrides)
