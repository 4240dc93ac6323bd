"""Try ``predict`` on made-up draws of the declared shapes, which spares most checks a compile."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.models.protocol import Posterior
from pdt.models.stan.model import StanModel
from pdt.models.stan.program import (
    OUTPUT_BLOCKS,
    Declaration,
    block_text,
    declarations,
    evaluate,
    outputs,
)
from pdt.tables.cells import numbers

N_DRAWS = 211  # a prime, which no count of rows or levels is likely to equal
_N_ROWS = 50
_MOST_VALUES = 100_000  # in one draw of a variable
_ON_THE_REAL_LINE = re.compile(
    "(?<!log)normal|student_t|cauchy|(?<!log)(?<!ordered_)logistic|double_exp|gumbel"
)
_LIKELIHOODS = (
    r"\b(?P<name>\w+)\s*(?:\[[^~;]*\])?\s*~\s*(?P<family>\w+)",
    r"\b(?P<family>\w+)_lu?p[dm]f\s*\(\s*(?P<name>\w+)\s*(?:\[[^|;]*\])?\s*\|",
)


def is_plainly_sound(model: StanModel, rows: pd.DataFrame) -> bool:
    """Tell whether ``predict`` works, and gives the kind of values that the likelihood has.

    Raise an InputError for a fault that no real draws could mend. False asks for a real fit.
    """
    if model.function is None:
        return False
    data = model.inputs.for_fitting(rows)
    outcomes = numbers(rows, model.inputs.hidden[0])
    families = [
        f for name, f in _likelihoods(model) if np.array_equal(data.get(name, ()), outcomes)
    ]
    # A scale among the transformed parameters is positive, though its declaration may not say so.
    declared = outputs(model.program)
    for signed in (declared, declarations(model.program, "parameters") or {}):
        posterior = _made_up(declared, data, signed)
        try:
            model.verify(posterior, rows)
            with np.errstate(all="ignore"):
                draws = np.vstack(list(model.predict(posterior, rows.iloc[:_N_ROWS], seed=0)))
        except InputError as error:
            if _is_certain(error, model):
                raise
        else:
            has_negatives = bool((draws < 0).any())
            families = families if np.isfinite(draws).all() else []
            return any(bool(_ON_THE_REAL_LINE.search(f)) == has_negatives for f in families)
    return False


def other_observed_data(model: StanModel, rows: pd.DataFrame) -> dict[str, Array]:
    """Return what the likelihood is of, row by row, unless the outcome is among it."""
    data, outcomes = model.inputs.for_fitting(rows), numbers(rows, model.inputs.hidden[0])
    found = {
        f"the program's {name}, which is not given the outcome": data[name]
        for name, _ in _likelihoods(model)
        if np.shape(data.get(name, ())) == outcomes.shape
    }
    return {} if any(np.array_equal(each, outcomes) for each in found.values()) else found


def _likelihoods(model: StanModel) -> list[tuple[str, str]]:
    """Return each variable that the program gives a distribution, and that distribution's name."""
    text = " ".join(block_text(model.program, b) or "" for b in ("transformed parameters", "model"))
    return [(m["name"], m["family"]) for form in _LIKELIHOODS for m in re.finditer(form, text)]


def _is_certain(error: InputError, model: StanModel) -> bool:
    """Tell a fault of names or shapes from one that the made-up values may have caused."""
    cause: BaseException | None = error
    while isinstance(cause, InputError):
        cause = cause.__cause__
    if isinstance(cause, KeyError):
        text = " ".join(block_text(model.program, block) or "" for block in OUTPUT_BLOCKS)
        return str(cause).strip("'") not in re.findall(r"\w+", text)
    return isinstance(cause, NameError | ImportError | None) or "broadcast" in str(cause)


def _made_up(
    declared: Mapping[str, Declaration], data: Mapping[str, Any], signed: Collection[str]
) -> Posterior:
    """Leave out a variable whose sizes the text does not tell."""
    rng, posterior = np.random.default_rng(0), {}
    for name, declaration in declared.items():
        sizes: list[Any] = [evaluate(size, data) for size in declaration.sizes]
        if declaration.is_plain and None not in sizes and 0 < np.prod(sizes) <= _MOST_VALUES:
            shares = rng.uniform(0.05, 0.95, (N_DRAWS, *map(int, sizes)))
            posterior[name] = _within_constraints(shares, declaration, data, name in signed)
    return posterior or {"": np.zeros(N_DRAWS)}


def _within_constraints(
    shares: Array, declaration: Declaration, data: Mapping[str, Any], is_signed: bool
) -> Array:
    kind, bounds = declaration.type, declaration.bounds
    low, high = (evaluate(bounds.get(side, ""), data) for side in ("lower", "upper"))
    if kind == "int":
        return np.ones_like(shares)
    if kind == "simplex":
        return np.asarray(shares / shares.sum(axis=-1, keepdims=True))
    if "cov" in kind or "corr" in kind:
        return np.zeros_like(shares) + np.eye(*shares.shape[-2:])
    if low is not None:
        return low + shares * (1 if high is None else min(1, high - low))
    if high is not None:
        return high - shares
    values = 2 * shares - 1 if is_signed and kind != "positive_ordered" else shares
    return np.sort(values, axis=-1) if "ordered" in kind else values
