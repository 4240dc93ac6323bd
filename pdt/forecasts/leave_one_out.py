"""Leave-one-out predictive draws from in-sample ones, by Pareto-smoothed importance sampling."""

import math
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pdt.arrays import Array, Indices
from pdt.errors import InputError, under
from pdt.forecasts.draws import Draws, Observed, as_draws
from pdt.forecasts.importance import FEWEST_DRAWS, HIGHEST_PARETO_K, importance_weights
from pdt.forecasts.labels import grid_labels
from pdt.forecasts.matching import locate

_STRAY_SHARE = 0.01
_EDITED_SHARE = 0.05
_BLOCK_ROWS = 128


def leave_one_out(
    draws: Any, log_likelihood: Any, *, draw_axis: int | None = None, seed: int = 0
) -> Draws:
    """Return, for each row, draws as if the model had been fitted without that row.

    Draw s of row i is resampled with a weight proportional to 1 / p(y_i | θ_s), Pareto-smoothed.
    ``log_likelihood`` holds log p(y_i | θ_s) for the same θ_s, in the same order, as ``draws``.
    ``draw_axis`` applies to both.

    A row cannot be trusted if its Pareto k exceeds min(1 - 1 / log10(n_draws), 0.7). If at most 1%
    of the rows are such, they get NaN draws and a warning; more are refused.
    """
    return _reweight(as_draws(draws, draw_axis), as_draws(log_likelihood, draw_axis), seed)


def out_of_sample(draws: Draws, outcomes: Array, seed: int) -> Draws:
    """Return ``draws``, or their leave-one-out form if the model was fitted to ``outcomes``."""
    for observed in draws.fitted_on:
        if not _were_seen(draws, outcomes, observed):
            continue
        name = observed.outcomes.name
        with under(
            f"the model was fitted to these outcomes, which are the file's observed_data {name!r}"
        ):
            if observed.log_likelihood is None:
                raise InputError(
                    "its draws would flatter it. Add the group log_likelihood, for leave-one-out "
                    "draws, or predict other rows and store those in the group predictions"
                )
            return _reweight(draws, as_draws(observed.log_likelihood), seed)
    return draws


def _were_seen(draws: Draws, outcomes: Array, observed: Observed) -> bool:
    """Allow for rounding and a few edits. Agreement on the commonest value, as 0, shows little."""
    seen = observed.outcomes.to_numpy().reshape(-1).astype(np.float64)
    labels, rows = grid_labels(observed.outcomes, observed.outcomes.dims), None
    if labels is not None and draws.labels is not None:
        with suppress(InputError):
            rows = locate(draws.labels, labels, "observed_data")
    if rows is None and len(seen) > draws.n_rows:
        return False
    given = outcomes[: len(seen)] if rows is None else outcomes[rows]
    if not (known := np.isfinite(seen) & np.isfinite(given)).any():
        return False
    seen, given = seen[known], given[known]
    n_differing = np.count_nonzero(~np.isclose(given, seen, rtol=1e-6, atol=1e-3 * seen.std()))
    n_telling = len(seen) - np.unique(seen, return_counts=True)[1].max()
    return bool(n_differing <= _EDITED_SHARE * n_telling)


def _reweight(draws: Draws, log_likelihood: Draws, seed: int) -> Draws:
    order = draws.order_of(log_likelihood.labels, log_likelihood.n_rows, "log_likelihood")
    order = np.arange(draws.n_rows) if order is None else order
    _check_pairing(draws, log_likelihood)

    # One jittered grid serves all rows. It is shuffled, so that any part of the draws is a sample.
    rng = np.random.default_rng(seed)
    grid = (rng.permutation(draws.n_draws) + rng.random()) / draws.n_draws
    limit = min(1 - 1 / math.log10(draws.n_draws), HIGHEST_PARETO_K)
    values = np.full(draws.values.shape, np.nan, np.result_type(draws.values.dtype, np.float32))
    pareto_k = np.empty(draws.n_rows)
    for start in range(0, draws.n_rows, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        samples = np.ascontiguousarray(draws.values[block])
        log_densities = log_likelihood.values[order[block]].astype(np.float64, order="C")
        for row, (sample, log_density) in enumerate(
            zip(samples, log_densities, strict=True), start
        ):
            weights, pareto_k[row] = importance_weights(-log_density)
            if pareto_k[row] <= limit:
                values[row] = _resample(sample, weights, grid)
    _judge(pareto_k, limit)
    return replace(draws, values=values, fitted_on=())


def _check_pairing(draws: Draws, log_likelihood: Draws) -> None:
    if draws.n_draws != log_likelihood.n_draws:
        raise InputError(
            f"draws has {draws.n_draws} draws a row but log_likelihood has "
            f"{log_likelihood.n_draws}; both must come from the same posterior draws"
        )
    if draws.n_draws < FEWEST_DRAWS:
        raise InputError(
            f"leave-one-out needs at least {FEWEST_DRAWS} draws a row, but got {draws.n_draws}"
        )


def _resample(sample: Array, weights: Array, grid: Array) -> Array:
    """Resample systematically along the sorted values: the CDF moves by under 1 / n_draws."""
    order = np.argsort(sample)
    cumulative = np.cumsum(weights[order])
    chosen: Indices = order[np.searchsorted(cumulative, grid * cumulative[-1])]
    return sample[chosen]


def _judge(pareto_k: Array, limit: float) -> None:
    untrusted = np.flatnonzero(pareto_k > limit)
    if len(untrusted) == 0:
        return
    finding = (
        f"{len(untrusted)} of {len(pareto_k)} rows have a Pareto k above {limit:.2f} or a "
        f"log-likelihood that is not finite (the first at positions {untrusted[:5].tolist()})"
    )
    if len(untrusted) > _STRAY_SHARE * len(pareto_k):
        raise InputError(
            f"leave-one-out draws cannot be trusted: {finding}. The fit leans too hard on single "
            "rows to be reweighted. Refit without some rows and predict those, or let `pdt run` "
            "do the refits"
        )
    warnings.warn(f"{finding}; their draws are NaN, so pdt.fit sets them aside", stacklevel=4)
