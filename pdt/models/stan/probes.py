"""Try generated quantities on altered blocks of rows, and refuse those that would mislead."""

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices
from pdt.errors import InputError
from pdt.models.protocol import Posterior
from pdt.models.stan.generated import FEWEST_ROWS, SIZED_BY_ROWS, Generator, refusal
from pdt.models.stan.inference import thin

_N_DRAWS = 2000
# In standard errors. A sound program fails one of the few hundred comparisons once in a million.
_THRESHOLD = 6.0

_ON_OUTCOME = (
    "it depends on the outcome, which is only a placeholder when predicting, "
    "as when transformed data standardises it"
)
_ON_OTHER_ROWS = (
    "a row's prediction depends on the other rows of its block or on its place among them, "
    "as when transformed data centres the predictors"
)
_ON_SEED = "its distribution changes with the seed, as when transformed data draws random numbers"


def probe(generator: Generator, parameters: Posterior, fitted: pd.DataFrame) -> None:
    """Raise an InputError unless each row's prediction depends on its own predictors alone."""
    parameters = thin(parameters, _N_DRAWS)
    observed = fitted.iloc[_varied_rows(generator, fitted)]
    rows = generator.blind(observed)
    _require_all_parameters_used(generator, parameters, rows)
    generator.load(parameters)
    reference, said = generator.run(rows, seed=1)

    def compare(
        block: pd.DataFrame, places: Indices, originals: Indices, why: str, seed: int = 1
    ) -> None:
        if _differ(generator.run(block, seed)[0][places], reference[originals]):
            raise refusal(generator.variable, why)

    every = np.arange(len(rows))
    compare(observed, every, every, _ON_OUTCOME)
    compare(rows, every, every, _ON_SEED, seed=2)
    for kept in np.array_split(every, 2):
        for filler in (0, 1):  # the two extremes of the first varying input
            compare(
                rows.iloc[np.where(np.isin(every, kept), every, filler)], kept, kept, _ON_OTHER_ROWS
            )
    compare(rows.iloc[::-1], every[::-1], every, _ON_OTHER_ROWS)
    compare(rows.iloc[np.tile(every, 4)], every, every, _ON_OTHER_ROWS)
    if np.isnan(reference).all():
        reason = "it is never a number, with these rows or those of any block"
        raise refusal(generator.variable, f"{reason}. Stan says:\n{said}")


def _require_all_parameters_used(
    generator: Generator, parameters: Posterior, rows: pd.DataFrame
) -> None:
    """Stan ignores surplus columns, and so overlooks a last parameter that shrank with the rows."""
    generator.load(parameters, omit_last=True)
    try:
        generator.run(rows, seed=1)
    except InputError:
        return
    raise refusal(generator.variable, SIZED_BY_ROWS)


def _varied_rows(generator: Generator, fitted: pd.DataFrame) -> Indices:
    """Choose the extremes of the inputs, where a dependence shows most, and then other rows."""
    data = generator.inputs.for_fitting(fitted)
    variables = sorted(generator.inputs.variables.items(), key=lambda item: item[1].hidden)
    extremes = []
    for name, variable in variables:
        if variable.by_row and np.shape(data[name])[:1] == (len(fitted),):
            for column in data[name].reshape(len(fitted), -1).T[:3]:
                if np.ptp(column) > 0:
                    extremes += [column.argmin(), column.argmax()]
    others = np.random.default_rng(0).integers(len(fitted), size=FEWEST_ROWS)
    return np.array([*extremes, *others], dtype=np.intp)[: max(FEWEST_ROWS, len(extremes))]


def _differ(first: Array, second: Array) -> bool:
    """Tell whether any row's draws differ in location, in spread, or in how many are missing.

    Equality would be too strict: a sampler that rejects uses more or fewer random numbers as other
    rows change. Sign tests allow for that, yet see the least shift while the streams stay in step.
    """
    if _lopsided(np.isnan(first), np.isnan(second)):
        return True
    both = np.isfinite(first) & np.isfinite(second)
    first, second = np.where(both, first, 0), np.where(both, second, 0)
    second = np.where(np.isclose(first, second, rtol=1e-12, atol=0), first, second)
    centre = np.median(np.hstack([first, second]), axis=1, keepdims=True)
    return _lopsided(first, second) or _lopsided(abs(first - centre), abs(second - centre))


def _lopsided(first: Array, second: Array) -> bool:
    above, below = (first > second).sum(axis=1), (first < second).sum(axis=1)
    return bool((abs(above - below) > _THRESHOLD * np.sqrt(above + below)).any())
