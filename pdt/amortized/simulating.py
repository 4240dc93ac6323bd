"""Simulations in seeded chunks. A chunk is the same whoever runs it, and whatever the budget."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from threading import TIMEOUT_MAX
from typing import Any, TypeAlias

import numpy as np

from pdt.amortized.isolation import Failure, Inline, Isolated
from pdt.amortized.simulations import Simulations, as_matrix
from pdt.arrays import Array, to_numpy
from pdt.decisions.rule import OK
from pdt.errors import InputError
from pdt.randomness import Purpose, stream

HOPELESS = 20  # failures from the start of a chunk, with no success

Prior: TypeAlias = Callable[[int, np.random.Generator], Any]
Simulator: TypeAlias = Callable[[Array, np.random.Generator], Any]


@dataclass(frozen=True)
class Experiment:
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
        theta = self.draw(streams(0))
        call = partial(_call, self.simulator, self.vectorised)
        with closing(Isolated(call, self.timeout) if self.timeout else Inline(call)) as runner:
            if self.vectorised and not isinstance(x := runner(theta, streams(1)), Failure):
                return Simulations.of(theta, _checked(x, len(theta)))
            # One bad simulation must not take its chunk with it.
            results: list[Any] = []
            for row in range(len(theta)):
                results.append(runner(theta[row : row + 1], streams(2, row)))
                if row + 1 == HOPELESS and all(isinstance(each, Failure) for each in results):
                    raise InputError(
                        f"most simulations failed: {HOPELESS} in a row. The first, of theta "
                        f"{theta[0].tolist()}, {results[0].reason}"
                    )
        return join([_single(row, x) for row, x in zip(theta[:, None], results, strict=True)])

    def draw(self, rng: np.random.Generator) -> Array:
        theta = as_matrix(self.prior(self.chunk_size, rng), "the prior's result")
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
        to (k,). A chunk that fails is run again row by row.
    chunk_size
        Simulations are run in whole chunks, so the last may hold more than the budget needs.
    timeout
        Seconds a call. With one, the simulator runs in a process of its own, where it may also
        hang or crash.
    """
    check_whole("budget", budget, 1)
    experiment = Experiment(prior, simulator, seed, chunk_size, vectorised, timeout)
    return join([experiment.run(chunk) for chunk in experiment.chunks(budget)], budget)


def join(parts: Sequence[Simulations], budget: int | None = None) -> Simulations:
    """Return the first ``budget`` rows. A part in which all failed cannot know its width."""
    widths = {part.x.shape[1] for part in parts if (part.status == OK).any()} or {1}
    if len(widths) > 1:
        raise InputError(
            f"the simulator must always return as many summaries, but returned {sorted(widths)}"
        )
    (width,) = widths
    x = [
        part.x if part.x.shape[1] == width else np.full((len(part.x), width), np.nan)
        for part in parts
    ]
    theta, status = [part.theta for part in parts], [part.status for part in parts]
    return Simulations(*(np.concatenate(arrays)[:budget] for arrays in (theta, x, status)))


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")


def _call(simulator: Simulator, vectorised: bool, theta: Array, rng: np.random.Generator) -> Array:
    if vectorised:
        return to_numpy(simulator(theta.copy(), rng))
    return to_numpy(simulator(theta[0].copy(), rng))[None]


def _checked(x: Array, n_rows: int) -> Array:
    x = as_matrix(x, "the simulator's result")
    if len(x) != n_rows:
        raise InputError(
            f"the simulator must return a row for each row of theta, but returned shape {x.shape} "
            f"for {n_rows} rows; if it takes one theta at a time, set vectorised to false"
        )
    return x


def _single(theta: Array, result: Array | Failure) -> Simulations:
    if isinstance(result, Failure):
        return Simulations.of(theta, [np.nan], [result.reason])
    return Simulations.of(theta, _checked(result, 1))
