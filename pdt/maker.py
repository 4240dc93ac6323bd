"""The library's entry: from draws and outcomes to a decision maker."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array, Device, spans
from pdt.decisions.constraints import Feasible
from pdt.decisions.losses import CustomLoss, Loss
from pdt.decisions.restricted import restrict
from pdt.decisions.rule import MAIN, Decisions, Rule
from pdt.decisions.summary import check_draw_count, check_quantile_count, summarise, valid_costs
from pdt.errors import InputError
from pdt.evaluation.evidence import Evidence
from pdt.forecasts.columns import (
    aligned_costs,
    aligned_flags,
    aligned_groups,
    with_outcomes,
)
from pdt.forecasts.draws import Draws, as_draws
from pdt.learning.learner import Learner, Method
from pdt.learning.one_fit import OneFit
from pdt.report.report import Report
from pdt.report.verdict import write_report
from pdt.storage import saved
from pdt.storage.location import Location

ROWS_AT_ONCE = 65_536
DEVICE_ROWS_AT_ONCE = 524_288


@dataclass(frozen=True)
class DecisionMaker:
    """Decides new rows from the draws of the fit that it was trained for. ``fit`` makes one."""

    rule: Rule = field(repr=False)
    report: Report = field(repr=False)
    n_draws: int
    n_quantiles: int

    def decide(self, draws: Any, *, draw_axis: int | None = None, columns: Any = None) -> Any:
        """Return a decision for each row, (n_rows,), or NaN for a row with no usable draws.

        Labelled draws give a pandas Series with their labels, and others a NumPy array.
        """
        draws = as_draws(draws, draw_axis)
        decisions = np.concatenate([part.decision for part in self._in_parts(draws, columns)])
        if draws.labels is None:
            return decisions
        return pd.Series(decisions, draws.labels, name="decision")

    def explain(
        self, draws: Any, *, draw_axis: int | None = None, columns: Any = None
    ) -> pd.DataFrame:
        """Return each row's ``decision``, ``plug_in`` and ``status``, and if it has ``drifted``."""
        draws = as_draws(draws, draw_axis)
        parts = list(self._in_parts(draws, columns))
        names = ("decision", "plug_in", "status", "drifted")
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return pd.DataFrame(joined, index=draws.labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the folder ``path``, which ``pdt.load`` reads."""
        saved.save(self, Location.of(path))

    def _in_parts(self, draws: Draws, columns: Any) -> Iterator[Decisions]:
        if self.rule.members:
            check_draw_count(draws.n_draws, trained_with=self.n_draws)
        loss, costs = self.rule.loss, _costs(draws, columns, self.rule.loss)
        size = ROWS_AT_ONCE if isinstance(draws.values, np.ndarray) else DEVICE_ROWS_AT_ONCE
        for rows in spans(max(draws.n_rows, 1), size):
            summary = summarise([draws.values[rows]], loss, costs[rows], self.n_quantiles)
            yield self.rule.decide({MAIN: summary})


def fit(
    draws: Any,
    outcomes: Any,
    loss: Loss,
    *,
    draw_axis: int | None = None,
    columns: Any = None,
    groups: Any = None,
    censored: Any = None,
    bounds: Sequence[float | None] = (None, None),
    step: float | None = None,
    method: Method = "committee",
    prior_weight: float | None = None,
    n_quantiles: int = 20,
    device: Device = "auto",
    seed: int = 0,
) -> DecisionMaker:
    """Learn to decide under ``loss``, from rows that the model was not fitted on.

    Parameters
    ----------
    draws
        Predictive draws. A bare array needs ``draw_axis``, the axis of one row's draws.
    outcomes
        One a row; matched by label if the draws have labels. Rows with NaN are left out.
    columns
        A table with the columns that the loss names as its costs.
    groups
        A label a row. Rows that share one, such as a day, are not treated as independent.
    censored
        True where the outcome is only a lower bound, as sales are on a day that sold out.
    bounds, step
        Decisions stay within the bounds, and are whole multiples of the step.
    method
        ``"committee"`` blends several correctors, or keeps the plug-in.
        ``"paper"`` is the paper's network, and ``"quantile"`` its quantile-only decision maker.
    prior_weight
        λ. The larger it is, the closer decisions stay to the plug-in. None lets held-out
        rows decide how close.
    n_quantiles
        B, the number of quantiles that summarise a row.

    Examples
    --------
    >>> import pdt
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=500)
    >>> too_high = truth[:, None] + 2 + rng.normal(size=(500, 400))
    >>> maker = pdt.fit(too_high, truth + rng.normal(size=500), pdt.SquaredLoss(), draw_axis=1)
    >>> bool(np.abs(maker.decide(too_high, draw_axis=1) - truth).mean() < 0.2)
    True
    """
    if not isinstance(loss, Loss):
        raise InputError(
            f"loss must be a loss such as pdt.TiltedLoss(0.9), not {loss!r}; "
            "wrap a function of your own in pdt.CustomLoss"
        )
    if bounds is None or len(bounds) != 2:
        raise InputError(f"bounds must be (low, high), with None for no limit, not {bounds!r}")
    check_quantile_count(n_quantiles)
    feasible = Feasible(bounds[0], bounds[1], step)
    loss, scheme = restrict(loss, feasible), OneFit(Learner(method, prior_weight, seed, device))
    draws = as_draws(draws, draw_axis)
    draws, known = with_outcomes(draws, outcomes, seed)
    flags, clusters = aligned_flags(draws, censored), aligned_groups(draws, groups)
    summary = summarise([draws.values], loss, _costs(draws, columns, loss), n_quantiles)
    evidence = Evidence(summary.on_host(), known, flags, clusters, loss, feasible)
    findings = scheme.learn({MAIN: evidence}, probes={})
    return DecisionMaker(findings.rule, write_report(findings, scheme), draws.n_draws, n_quantiles)


def load(
    path: str | os.PathLike[str],
    loss: Loss | Callable[..., Any] | None = None,
    *,
    cost: Callable[..., Any] | None = None,
) -> Any:
    """Read a saved decision maker or policy.

    Functions are not stored, so pass a custom ``loss``, or a simulator's ``cost``, again. Nothing
    in the folder is ever run: one that holds code is refused.
    """
    if isinstance(loss, CustomLoss):
        return saved.load_without_code(Location.of(path), loss.function)
    loaded = saved.load_without_code(
        Location.of(path), cost if isinstance(loss, Loss | None) else loss
    )
    if isinstance(loss, Loss) and loaded.rule.loss != loss:
        raise InputError(f"{path} was trained for another loss ({loaded.rule.loss}); fit again")
    return loaded


def _costs(draws: Draws, columns: Any, loss: Loss) -> Array:
    names = loss.cost_columns
    costs = aligned_costs(draws, columns, names)
    if not (valid := valid_costs(costs)).all():
        row = valid.argmin()
        found = ", ".join(f"{name} {cost}" for name, cost in zip(names, costs[row], strict=True))
        raise InputError(f"costs must be positive numbers, but row {row} has {found}")
    return costs
