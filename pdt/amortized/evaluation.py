"""Evaluate a policy by the costs that it incurs on simulations that it did not learn from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdt.amortized.actions import Box, Choices
from pdt.amortized.report import CostBand, CostCurves, PolicyReport
from pdt.amortized.rule import BayesRule
from pdt.amortized.tails import unseen_risk
from pdt.arrays import Array, Indices
from pdt.evaluation.gains import Estimate, estimate_mean
from pdt.evaluation.results import ConfidenceInterval
from pdt.report.formatting import counted, number, numbers, percent

MOST_BANDS = 8
ROWS_PER_BAND = 25
N_CURVES = 5
MOST_REASONS = 3
NOTABLE_SIGMAS = 3
NOTABLE_SHARE = 0.1  # of the gain
AT_A_LIMIT = 0.2
UNSEEN_RISK = (
    "The simulations cannot show the whole risk: just beyond the simulated parameters, some "
    "actions cost far more than in any simulation, and the figures here miss that. Unless the "
    "prior rules such values out, raise the budget until some occur."
)


@dataclass(frozen=True)
class Evaluation:
    """A ``rule`` and the ``constant`` one, on simulations that ``members`` held out, or all did."""

    rule: BayesRule
    constant: BayesRule
    theta: Array
    x: Array
    members: Indices | None

    def report(self, method: str, counts: dict[str, int], failures: Counter[str]) -> PolicyReport:
        cost = self.rule.table.cost
        decisions, predicted = self.rule.choose_held_out(self.x, self.members)
        best_constant = self.constant.choose(self.x[:1])[0]
        realised = cost(self.theta, decisions)
        constant = cost.table(self.theta, best_constant)[:, 0]
        gain = _interval(constant - realised)
        # A policy that guards against an unseen disaster seems to lose to a constant that does not.
        unseen = self._has_unseen_risk(decisions) or (
            gain.low <= 0 and self._has_unseen_risk(best_constant)
        )
        notes = [UNSEEN_RISK] * unseen + [*self._warnings(decisions, realised - predicted, gain)]
        source = "fresh simulations" if self.members is None else "held-out simulations"
        return PolicyReport(
            verdict=_verdict(gain, realised.mean(), constant.mean(), source, unseen),
            method=method,
            actions=str(self.rule.table.actions),
            judged_on=source,
            n_rows=len(self.theta),
            realised_cost=float(realised.mean()),
            predicted_cost=float(predicted.mean()),
            constant_action=", ".join(map(_show, best_constant.ravel().tolist())),
            constant_cost=float(constant.mean()),
            gain=gain,
            has_unseen_risk=unseen,
            bands=_bands(predicted, realised),
            curves=self._curves(),
            notes=(*notes, *_failures(failures)),
            counts=counts,
        )

    def _curves(self) -> CostCurves:
        """Take simulations from across the prior. A Box's curves run through each best action."""
        rule, space = self.rule, self.rule.table.actions
        spaced = (np.arange(N_CURVES) + 0.5) / N_CURVES * len(self.x)
        x = self.x[np.argsort(self.theta[:, 0])[spaced.astype(np.intp)]]
        if isinstance(space, Box):
            axis, places = "First action", np.linspace(space.low[0], space.high[0], 41)
            others = rule.choose(x)[0][:, 1:]
            lines = [np.column_stack([np.full(len(x), place), others]) for place in places]
            costs = np.column_stack([rule.expected_cost(x, actions) for actions in lines])
        else:
            axis, places, costs = "Action", rule.table.grid, rule.cost_curves(x)
        if places.dtype.kind not in "if":
            axis, places = "Place among the choices", np.arange(1.0, len(places) + 1)
        order = np.argsort(places)
        by_row = tuple(map(tuple, costs[:, order].tolist()))
        return CostCurves(axis, isinstance(space, Choices), tuple(places[order].tolist()), by_row)

    def _has_unseen_risk(self, decisions: Array) -> bool:
        """Compare it with the most that observations could save, by the simulated costs."""
        prior = self.constant.table
        regret = prior.costs.mean(axis=0).min() - prior.costs.min(axis=1).mean()
        return bool(unseen_risk(prior.cost, prior.theta, decisions) > NOTABLE_SHARE * regret)

    def _warnings(self, decisions: Array, errors: Array, gain: ConfidenceInterval) -> Iterator[str]:
        """``errors`` are the realised costs less the predicted ones."""
        actions, bias = self.rule.table.actions, _mean(errors)
        if bias.exceeds(NOTABLE_SIGMAS) and bias.value > NOTABLE_SHARE * abs(gain.value) > 0:
            yield (
                f"Realised costs are {number(bias.value)} higher than the policy predicts. "
                "More simulations should narrow that."
            )
        share = np.isin(actions.positions(decisions), (0, 1)).any(axis=1).mean()
        if share > AT_A_LIMIT and not isinstance(actions, Choices):
            yield (
                f"{percent(share)} of decisions lie at a limit of the range; consider widening it."
            )


def _mean(values: Array) -> Estimate:
    return estimate_mean(values, np.arange(len(values)))


def _interval(values: Array) -> ConfidenceInterval:
    mean = _mean(values)
    return ConfidenceInterval(mean.value, mean.value - mean.margin(), mean.value + mean.margin())


def _show(action: object) -> str:
    return number(action, 4) if isinstance(action, float) else str(action)


def _verdict(
    gain: ConfidenceInterval, realised: float, constant: float, source: str, unseen: bool
) -> str:
    ours, theirs = numbers([realised, constant], 3)
    costs = f"the policy costs {ours} on {source}, and the best constant action {theirs}."
    if gain.low > 0:
        return f"The observations help: {costs}"
    if unseen:
        return f"The simulations cannot show whether the observations help: {costs}"
    if gain.high < 0:
        return f"Ignoring the observations does better: {costs}"
    return f"The observations do not clearly help: {costs}"


def _bands(predicted: Array, realised: Array) -> tuple[CostBand, ...]:
    n_bands = np.clip(len(predicted) // ROWS_PER_BAND, 1, MOST_BANDS)
    return tuple(
        CostBand(len(rows), float(predicted[rows].mean()), _interval(realised[rows]))
        for rows in np.array_split(np.argsort(predicted), n_bands)
    )


def _failures(reasons: Counter[str]) -> Iterator[str]:
    if reasons:
        leading = "; ".join(f"{n:,} {reason}" for reason, n in reasons.most_common(MOST_REASONS))
        more = "; and others" if len(reasons) > MOST_REASONS else ""
        yield (
            f"{counted(reasons.total(), 'simulation')} failed ({leading}{more}). Training and "
            "testing both leave those out, so costs hold for observations that can be simulated."
        )
