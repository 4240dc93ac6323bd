"""How a fit went, as the report shows it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Diagnostics:
    """``seeds`` holds every seed that was tried; the last one gave the fit.

    ``converged`` is None where the algorithm cannot tell. ``measures`` are the algorithm's own
    numbers, by the names that the report prints.
    """

    algorithm: str
    seeds: tuple[int, ...] = ()
    converged: bool | None = None
    measures: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
