"""Notice a posterior that is many copies of a few draws."""

from collections.abc import Iterator, Sequence

import numpy as np

from pdt.arrays import Array
from pdt.models.protocol import Posterior

_LEAST_SHARE = 0.1
_SHORTEST_AXIS = 100  # that is taken for one of draws


def collapse_warning(n_draws: int, n_distinct: int) -> tuple[str, ...]:
    if n_distinct > _LEAST_SHARE * n_draws:
        return ()
    what = (
        f"all {n_draws} posterior draws are copies of one"
        if n_distinct == 1
        else f"only {n_distinct} of the {n_draws} posterior draws are distinct"
    )
    return (f"{what}, so the predictive understates the parameters' uncertainty",)


def count_distinct(arrays: Sequence[Array]) -> int:
    """Count the draws that differ in any of ``arrays``, which have their draws first."""
    return len({hash(tuple(each.tobytes() for each in draw)) for draw in zip(*arrays, strict=True)})


def collapsed_axes(posterior: Posterior) -> Iterator[tuple[int, int]]:
    """In arrays of any layout, find each axis that all the long ones share and that mostly repeats.

    Yield its length, and the number of distinct slices along it.
    """
    arrays = list(posterior.values())
    lengths = [
        {length for length in array.shape if length >= _SHORTEST_AXIS}
        for array in arrays
        if array.dtype.kind == "f" and max(array.shape, default=0) >= _SHORTEST_AXIS
    ]
    for length in sorted(set.intersection(*lengths), reverse=True) if lengths else ():
        along = [np.moveaxis(a, a.shape.index(length), 0) for a in arrays if length in a.shape]
        if collapse_warning(length, n_distinct := count_distinct(along)):
            yield length, n_distinct
