"""Simulations in seeded chunks. A chunk is the same whoever runs it, and whatever the budget."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from threading import TIMEOUT_MAX
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdt.amortized.isolation import Failure, Inline, Isolated
from pdt.amortized.labels import column_names, labelled, reorder_columns
from pdt.amortized.simulations import Simulations, as_matrix
from pdt.arrays import Array, to_numpy
from pdt.decisions.rule import OK
from pdt.errors import InputError
from pdt.randomness import Purpose, stream

GIVE_UP_AFTER = 20  # failures from the start of a chunk, with no success

Prior: TypeAlias = Callable[[int, np.random.Generator], Any]
Simulator: TypeAlias = Callable[[Array, np.random.Generator], Any]


@dataclass(frozen=True)
class SimulationPlan:
    """A prior and a simulator, with how to call them. ``simulate`` describes the fields."""

    prior: Prior
    simulator: Simulator
    seed: int = 0
    chunk_size: int = 1000
    vectorised: bool = True
    timeout: float | None = None

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0)
        check_whole("chunk_size", self.chunk_size, 1)
        if self.vectorised not in (True, False):
            raise InputError(f"vectorised must be True or False, not {self.vectorised!r}")
        if self.timeout is not None and not 0 < self.timeout < TIMEOUT_MAX:
            raise InputError(
                f"timeout must be a positive, finite number of seconds, not {self.timeout!r}; "
                "for no limit, give None, or null in a config"
            )

    def chunks(self, budget: int) -> range:
        return range(-(-budget // self.chunk_size))

    def run(self, chunk: int, *, test: bool = False) -> Simulations:
        """Simulate one chunk. Test chunks share no random numbers with training chunks."""
        streams = partial(stream, self.seed, Purpose.SIMULATE, int(test), chunk)
        drawn = labelled(self.prior(self.chunk_size, streams(0)), "the prior's result")
        return replace(
            self._simulate(self._checked(drawn), streams), parameters=column_names(drawn)
        )

    def _simulate(self, theta: Array, streams: Callable[..., np.random.Generator]) -> Simulations:
        call = partial(_call, self.simulator, self.vectorised)
        with closing(Isolated(call, self.timeout) if self.timeout else Inline(call)) as runner:

            def attempt(rows: Array, *keys: int) -> Any:
                """Retry from the start of the same stream, so a passing fault leaves no trace."""
                result = runner(rows, streams(*keys))
                return runner(rows, streams(*keys)) if isinstance(result, Failure) else result

            if self.vectorised and not isinstance(x := attempt(theta, 1), Failure):
                return _paired(theta, x)
            # One bad simulation must not take its chunk with it.
            results: list[Any] = []
            for row in range(len(theta)):
                results.append(attempt(theta[row : row + 1], 2, row))
                if row + 1 == GIVE_UP_AFTER and all(isinstance(each, Failure) for each in results):
                    raise InputError(
                        f"most simulations failed: {GIVE_UP_AFTER} in a row. The first, of theta "
                        f"{theta[0].tolist()}, {results[0].reason}"
                    )
        return join(list(map(_paired, theta[:, None], results)))

    def draw(self, rng: np.random.Generator) -> Array:
        return self._checked(self.prior(self.chunk_size, rng))

    def _checked(self, drawn: Any) -> Array:
        theta = as_matrix(drawn, "the prior's result")
        if len(theta) != self.chunk_size or not np.isfinite(theta).all():
            raise InputError(
                f"prior({self.chunk_size}, rng) must return that many rows of finite numbers, but "
                f"returned shape {theta.shape}, with {np.sum(~np.isfinite(theta))} not finite"
            )
        return theta


def simulate(
    prior: Prior,
    simulator: Simulator,
    budget: int,
    *,
    seed: int = 0,
    chunk_size: int = 1000,
    vectorised: bool = True,
    timeout: float | None = None,
) -> Simulations:
    """Run ``budget`` simulations. Those of a smaller budget are the first of a larger one's.

    Parameters
    ----------
    prior
        ``prior(n, rng)`` returns parameters (n, d).
    simulator
        ``simulator(theta, rng)`` maps (n, d) to summaries (n, k), or if not ``vectorised``, (d,)
        to (k,). A call that fails is repeated, and a chunk that fails twice is run row by row.
    chunk_size
        Simulations are run in whole chunks, so the last may hold more than the budget needs.
    timeout
        Seconds a call. With one, the simulator runs in a process of its own, where it may also
        hang or crash.
    """
    check_whole("budget", budget, 1)
    plan = SimulationPlan(prior, simulator, seed, chunk_size, vectorised, timeout)
    return join([plan.run(chunk) for chunk in plan.chunks(budget)], budget)


def join(parts: Sequence[Simulations], budget: int | None = None) -> Simulations:
    """Return the first ``budget`` rows. A part in which all failed cannot know its width."""
    widths = {part.x.shape[1] for part in parts if (part.status == OK).any()} or {1}
    if len(widths) > 1:
        raise InputError(
            f"the simulator must always return as many summaries, but returned {sorted(widths)}"
        )
    (width,) = widths
    names = next((part.summaries for part in parts if part.summaries), None)
    x = [
        reorder_columns(part.x, part.summaries, names, "the simulator's result")
        if part.x.shape[1] == width
        else np.full((len(part.x), width), np.nan)
        for part in parts
    ]
    theta, status = [part.theta for part in parts], [part.status for part in parts]
    thetas, xs, statuses = (np.concatenate(arrays)[:budget] for arrays in (theta, x, status))
    return Simulations(thetas, xs, statuses, parts[0].parameters, names)


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")


def _call(simulator: Simulator, vectorised: bool, theta: Array, rng: np.random.Generator) -> Any:
    """Return the summaries with rows first: as a frame if they have names, or else an array."""
    x = simulator((theta if vectorised else theta[0]).copy(), rng)
    if not vectorised:
        x = [x] if isinstance(x, Mapping | pd.Series) else to_numpy(x)[None]
    x = labelled(x, "the simulator's result")
    return x if isinstance(x, pd.DataFrame) else to_numpy(x)


def _paired(theta: Array, result: Any) -> Simulations:
    if isinstance(result, Failure):
        return Simulations.of(theta, [np.nan], [result.reason])
    x = as_matrix(result, "the simulator's result")
    if len(x) != len(theta):
        raise InputError(
            f"the simulator must return a row for each row of theta, but returned shape {x.shape} "
            f"for {len(theta)} rows; if it takes one theta at a time, set vectorised to false"
        )
    return replace(Simulations.of(theta, x), summaries=column_names(result))
