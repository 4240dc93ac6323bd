"""Time backtests on real demand, against boosting on the quantiles and a conformal shift per item.

    python -m benchmarks.backtests

The last 15% of the dates are the test.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks import demand_tables
from pdt.decisions.rule import MAIN
from pdt.pipeline.job import GROUP
from pdt.pipeline.learn import teach
from pdt.pipeline.rows import divide
from pdt_flows.binding import bind
from pdt_flows.config import Config

MODELS = Path(__file__).parent / "models" / "counts.py"


def gains(path, model, level):
    """Return the percentage by which each method lowers the plug-in's test risk."""
    study, table = bind(
        Config(
            data={"path": str(path), "id": ["date", "item"], "outcome": "demand", "split": "split"},
            model={"python": f"{MODELS}:{model}"},
            resampling={"scheme": "time", "column": "date"},
            loss={"name": "tilted", "level": level},
        )
    )
    training, test, _ = divide(table, study)
    seen, items = {}, []
    for fit in study.fits:
        resample = study.resample(training[GROUP].to_numpy(), fit)
        posterior = study.model.fit(training.iloc[resample.seen], study.fit_seed(fit)).posterior
        rows = test if fit == MAIN else training.iloc[resample.held_out]
        seen[fit] = study.observe(posterior, fit, rows)
        items.append(rows["item"].to_numpy())
    latest = seen.pop(MAIN)
    new = latest.summary

    outcomes = np.concatenate([each.outcomes for each in seen.values()])
    quantiles = np.vstack([each.summary.inner for each in seen.values()])
    errors = pd.Series(outcomes - np.concatenate([each.summary.plug_in for each in seen.values()]))
    boosting = HistGradientBoostingRegressor(loss="quantile", quantile=level, random_state=0)
    shifts = errors.groupby(np.concatenate(items[1:])).quantile(level)
    decisions = {
        "PDT": teach(study, seen, {}).rule.decide({MAIN: new}).decision,
        "boosting": boosting.fit(quantiles, outcomes).predict(new.inner),
        "conformal per item": new.plug_in + shifts[items[0]].to_numpy(),
    }
    plug_in = study.loss(latest.outcomes, new.plug_in).mean()
    return {
        k: 100 * (1 - study.loss(latest.outcomes, d).mean() / plug_in) for k, d in decisions.items()
    }


def main(folder):
    results = {}
    for read in (demand_tables.restaurant, demand_tables.bakery):
        table, path = read(), folder / f"{read.__name__}.parquet"
        dates = np.sort(table["date"].unique())
        is_test = table["date"] >= dates[int(0.85 * len(dates))]
        table.assign(split=np.where(is_test, "test", "train")).to_parquet(path)
        for model in ("Poisson", "NegativeBinomial"):
            for level in (0.7, 0.9):
                results[read.__name__, model, level] = gains(path, model, level)
    table = pd.DataFrame(results).T
    print("Gain over the plug-in, in percent", table.round(1), table.mean().round(1), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
