"""Figure 2: matrix factorization of last.fm plays."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd

from pdt.reproduction.panels import Panel, mean_by
from pdt.reproduction.published import lastfm_table
from pdt.reproduction.synthetic import lastfm_stand_in
from pdt_flows.reproduction.bench import COMPARED, LOSSES, Bench, Case
from pdt_tasks.sweeps import QUANTILE_ONLY, AsRun, BestConstant, PlugIn

LCVI = {
    "tilted 0.2": "tilted_20",
    "tilted 0.5": "tilted_50",
    "tilted 0.8": "tilted_80",
    "squared": "squared",
}
SWEPT_LOSSES = ("squared", "tilted 0.5")
PRIOR_WEIGHTS = (0, 0.01, 0.1, 1, 10, 100)
RIVALS = ["LCVI", *COMPARED[1:]]


def reproduce(bench: Bench) -> list[Panel]:
    config = bench.example("lastfm", lastfm_stand_in() if bench.quick else lastfm_table(bench.data))
    results = bench.sweep(config, [*_by_loss(bench), *_by_representation(bench)])
    by_loss, by_representation = results[results["S"].isna()], results.dropna(subset="S")
    risks = mean_by(by_loss, "loss")
    gains = 100 * (1 - risks[RIVALS].div(risks["plug-in"], axis="index"))
    shown = risks[["best constant", "plug-in", *RIVALS]]
    return [
        Panel("figure2-left", "Gain over the plug-in", gains, "Less test risk, %", "bars"),
        Panel("figure2-risks", "Risk by loss", shown, kind="bars"),
        *(_prior_panel(loss, by_loss[by_loss["loss"] == loss]) for loss in SWEPT_LOSSES),
        _representation_panel(by_representation, risks["plug-in"]["tilted 0.5"]),
    ]


def _by_loss(bench: Bench) -> Iterator[Case]:
    for loss in bench.choose(full=tuple(LOSSES), quick=SWEPT_LOSSES):
        labels, setting = {"loss": loss}, LOSSES[loss]
        recipe = bench.recipe(*(PRIOR_WEIGHTS if loss in SWEPT_LOSSES else (0, 1)))
        for contender in (recipe, AsRun(), QUANTILE_ONLY, PlugIn(), BestConstant()):
            yield Case(contender, labels, (setting,))
        yield Case(PlugIn("LCVI"), labels, (setting, f"model.python=lcvi.py:{LCVI[loss]}"))


def _by_representation(bench: Bench) -> Iterator[Case]:
    draws = bench.choose(full=(20, 100, 1000), quick=(100,))
    for n_draws, n_quantiles in product(draws, bench.choose(full=(2, 5, 20), quick=(2, 20))):
        recipe = replace(bench.recipe(0, 1), n_draws=n_draws, n_quantiles=n_quantiles)
        labels = {"loss": "tilted 0.5", "S": n_draws, "B": n_quantiles}
        yield Case(recipe, labels, (LOSSES["tilted 0.5"],))


def _prior_panel(loss: str, results: pd.DataFrame) -> Panel:
    swept = results.dropna(subset="λ").set_index("λ")
    table = pd.DataFrame(
        {"recipe, training": swept["training risk"], "recipe, test": swept["risk"]}
    )
    risks = results.set_index("method")["risk"]
    table = table.assign(**{name: risks[name] for name in ("plug-in", "committee")})
    title = f"The bootstrap prior's weight, {loss} loss; level lines are test risks"
    return Panel(f"figure2-middle-{loss.split()[0]}", title, table, "Risk")


def _representation_panel(results: pd.DataFrame, plug_in: float) -> Panel:
    series = results["S"].map("S = {:,.0f}, ".format) + results["λ"].map("λ = {:g}".format)
    table = mean_by(results.assign(method=series), "B").assign(**{"plug-in": plug_in})
    return Panel("figure2-right", "The recipe by draws S and quantiles B, tilted 0.5 loss", table)
