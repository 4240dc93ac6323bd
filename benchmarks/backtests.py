"""Time backtests on real demand, against boosting on the quantiles and a conformal shift per item.

    python -m benchmarks.backtests

The last 15% of the dates are the test.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks import demand_tables, trials
from pdt.decisions.rule import MAIN
from pdt.evaluation.evidence import pool
from pdt.storage.location import Location
from pdt.storage.work import Work
from pdt_flows.binding import bind
from pdt_flows.config import Config

MODELS = Path(__file__).parent / "models" / "counts.py"


def cases(folder, end=1.0, tables=(demand_tables.restaurant, demand_tables.bakery)):
    """Yield each case's name and trial, on the share ``end`` of each table's dates."""
    for read in tables:
        table, path = read(), folder / f"{read.__name__}.parquet"
        dates = np.sort(table["date"].unique())
        dates = dates[: int(end * len(dates))]
        table = table[table["date"] <= dates[-1]]
        is_test = table["date"] >= dates[int(0.85 * len(dates))]
        table.assign(split=np.where(is_test, "test", "train")).to_parquet(path)
        for model in ("Poisson", "NegativeBinomial"):
            for level in (0.7, 0.9):
                config = Config(
                    data={
                        "path": str(path),
                        "id": ["date", "item"],
                        "outcome": "demand",
                        "split": "split",
                    },
                    model={"python": f"{MODELS}:{model}"},
                    resampling={"scheme": "time", "column": "date"},
                    loss={"name": "tilted", "level": level},
                )
                trial = trials.of_job(*bind(config), Work(Location.of(folder / "work")))
                yield (read.__name__, model, level), trial


def gains(trial):
    """Return the percentage by which each method lowers the plug-in's test risk."""
    seen, new, ours = pool(list(trial.predicted.values())), trial.fresh[MAIN], trial.run()
    level, errors = seen.loss.level, pd.Series(seen.outcomes - seen.summary.plug_in)
    boosting = HistGradientBoostingRegressor(loss="quantile", quantile=level, random_state=0)
    shifts = errors.groupby(seen.summary.items).quantile(level)
    peers = {
        "boosting": boosting.fit(seen.summary.inner, seen.outcomes).predict(new.inner),
        "conformal per item": new.plug_in + shifts[new.items].to_numpy(),
    }
    risks = {name: seen.loss(trial.outcomes[:, 0], each).mean() for name, each in peers.items()}
    return {
        "PDT": ours["gain"],
        **{name: 100 * (1 - risk / ours["plug-in"]) for name, risk in risks.items()},
        "PDT's interval covers": 100 * ours["covered"],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = pd.DataFrame({name: gains(trial) for name, trial in cases(Path(scratch))}).T
    print(
        "Gain over the plug-in, in percent",
        table.round(1).to_string(),
        table.mean().round(1),
        sep="\n",
    )
