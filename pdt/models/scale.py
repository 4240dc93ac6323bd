"""Notice predictions that are of another quantity than the outcome.

A biased or overconfident model is ours to correct, so only a gross difference is named.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.tables.cells import numbers

_FEWEST_ROWS = 10
# Kolmogorov-Smirnov distances between all the draws and a column.
_NEAR, _FAR, _APART = 0.3, 0.4, 0.8


def scale_mismatch(
    draws: Array, rows: pd.DataFrame, outcome: str, fitted_to: Mapping[str, Array]
) -> str | None:
    """``draws`` are (n_rows, n_draws). ``fitted_to`` holds, by name, what the likelihood is of."""
    usable = np.isfinite(draws).all(axis=1)
    if usable.sum() < _FEWEST_ROWS:
        return None
    draws, rows = draws[usable].astype(np.float64), rows.iloc[np.flatnonzero(usable)]
    outcomes, pooled = numbers(rows, outcome), np.sort(draws, axis=None)
    medians, distance = np.median(draws, axis=1), _distance(pooled, outcomes)

    def error(values: Array) -> float:
        return float(np.median(np.abs(medians - values)))

    fitted = {name: values[usable] for name, values in fitted_to.items()}
    likely = {
        name: values for name, values in fitted.items() if error(values) < 0.8 * error(outcomes)
    }
    if distance > _FAR:
        likely |= dict(_transforms(outcomes, outcome))
    if distance > _APART:
        others = rows.select_dtypes("number").columns.drop(outcome, errors="ignore")
        likely |= {f"the column {name!r}": numbers(rows, name) for name in others}
    matches = [
        name
        for name, values in likely.items()
        if np.isfinite(values).all()
        and _distance(pooled, values) < (_NEAR if name in fitted else min(_NEAR, distance / 3))
    ]
    if not matches and not _is_gross(pooled, outcomes):
        return None
    matches = [name for name in matches if name in fitted] or matches
    best = min(matches, key=lambda name: error(likely[name]), default=None)
    return (
        f"the predictions are not on the scale of the outcome {outcome!r}: most lie "
        f"{_span(pooled)}, and most outcomes {_span(outcomes)}. "
        + (f"They look like {best}. " if best else "")
        + "Predict the outcome itself, undoing any transform of it, or change data.outcome"
    )


def _transforms(outcomes: Array, name: str) -> Iterator[tuple[str, Array]]:
    with np.errstate(all="ignore"):
        forms = {
            f"log({name})": np.log(outcomes),
            f"log(1 + {name})": np.log1p(outcomes),
            f"log10({name})": np.log10(outcomes),
            f"exp({name})": np.exp(outcomes),
            f"10 ** {name}": 10**outcomes,
            f"sqrt({name})": np.sqrt(outcomes),
            f"{name} ** 2": outcomes**2,
            f"{name}, standardised": (outcomes - outcomes.mean()) / outcomes.std(),
            f"logit({name})": np.log(outcomes / (1 - outcomes)),
        }
    yield from forms.items()
    for factor in (10, 100, 1000, 1_000_000):
        yield f"{name} * {factor}", outcomes * factor
        yield f"{name} / {factor}", outcomes / factor


def _distance(pooled: Array, values: Array) -> float:
    values = np.sort(values)
    gaps = [
        np.searchsorted(pooled, values, side) / len(pooled)
        - np.searchsorted(values, values, side) / len(values)
        for side in ("left", "right")
    ]
    return float(np.abs(gaps).max())


def _is_gross(pooled: Array, outcomes: Array) -> bool:
    if np.ptp(np.quantile(pooled, [0.25, 0.75])) > 1000 * np.ptp(outcomes) > 0:
        return True
    spans = np.array([np.quantile(each, [0.1, 0.9]) for each in (pooled, outcomes)])
    gap, widths = spans[:, 0].max() - spans[:, 1].min(), np.ptp(spans, axis=1)
    sizes = np.abs(spans).max(axis=1)
    return bool(
        widths[1] > 0 and gap > 0 and (gap > 3 * widths.max() or sizes.max() > 10 * sizes.min())
    )


def _span(values: Array) -> str:
    low, high = (float(f"{each:.3g}") for each in np.quantile(values, [0.1, 0.9]))
    return f"from {low:,g} to {high:,g}"
