"""Judge a policy by the costs that it incurs on simulations that it did not learn from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdt.amortized.actions import Box, Choices
from pdt.amortized.policy import Policy
from pdt.amortized.report import CostBand, Curves, PolicyReport
from pdt.arrays import Array
from pdt.evaluation.gains import Estimate, estimate_mean
from pdt.evaluation.results import ConfidenceInterval
from pdt.report.formatting import counted, number, numbers, percent

MOST_BANDS = 8
ROWS_A_BAND = 25
N_CURVES = 5
MOST_REASONS = 3
NOTABLE_SIGMAS = 3
NOTABLE_SHARE = 0.1  # of the gain
AT_A_LIMIT = 0.2


def judge(policy: Policy) -> PolicyReport:
    theta, cost = policy.trial.theta, policy.menu.cost
    decisions, predicted = _decisions(policy)
    realised = cost(theta, decisions)
    constant = cost.table(theta, np.array([policy.best_constant]))[:, 0]
    gain = _interval(constant - realised)
    judged_on = "fresh simulations" if policy.trial.members is None else "held-out simulations"
    return PolicyReport(
        verdict=_verdict(gain, realised.mean(), constant.mean(), judged_on),
        method=policy.method,
        actions=str(policy.actions),
        judged_on=judged_on,
        n_rows=len(theta),
        realised_cost=float(realised.mean()),
        predicted_cost=float(predicted.mean()),
        constant_action=", ".join(map(_show, np.ravel(policy.best_constant).tolist())),
        constant_cost=float(constant.mean()),
        gain=gain,
        bands=_bands(predicted, realised),
        curves=_curves(policy),
        notes=(*_failures(policy), *_doubts(policy, decisions, _mean(realised - predicted), gain)),
        counts=_counts(policy),
    )


def _decisions(policy: Policy) -> tuple[Array, Array]:
    """Decide each row by the part of the policy that did not learn from it."""
    x, members = policy.trial.x, policy.trial.members
    if members is None:
        return policy.choose(x)
    parts = [
        replace(policy, predictor=policy.predictor.alone(member)).choose(x[members == member])
        for member in np.unique(members)
    ]
    decisions, predicted = map(np.concatenate, zip(*parts, strict=True))
    return decisions, predicted


def _mean(values: Array) -> Estimate:
    return estimate_mean(values, np.arange(len(values)))


def _interval(values: Array) -> ConfidenceInterval:
    mean = _mean(values)
    return ConfidenceInterval(mean.value, mean.value - mean.margin(), mean.value + mean.margin())


def _show(action: object) -> str:
    return number(action, 4) if isinstance(action, float) else str(action)


def _verdict(gain: ConfidenceInterval, realised: float, constant: float, judged_on: str) -> str:
    ours, theirs = numbers([realised, constant], 3)
    costs = f"the policy costs {ours} on {judged_on}, and the best constant action {theirs}."
    if gain.low > 0:
        return f"The observations help: {costs}"
    if gain.high < 0:
        return f"Ignoring the observations does better: {costs}"
    return f"The observations do not clearly help: {costs}"


def _bands(predicted: Array, realised: Array) -> tuple[CostBand, ...]:
    n_bands = np.clip(len(predicted) // ROWS_A_BAND, 1, MOST_BANDS)
    return tuple(
        CostBand(len(rows), float(predicted[rows].mean()), _interval(realised[rows]))
        for rows in np.array_split(np.argsort(predicted), n_bands)
    )


def _curves(policy: Policy) -> Curves:
    """Take simulations from across the prior. A Box's curves run through each best action."""
    space, trial = policy.actions, policy.trial
    spaced = (np.arange(N_CURVES) + 0.5) / N_CURVES * len(trial.x)
    x = trial.x[np.argsort(trial.theta[:, 0])[spaced.astype(np.intp)]]
    if isinstance(space, Box):
        axis, places = "First action", np.linspace(space.low[0], space.high[0], 41)
        others = policy.decide(x)[:, 1:]
        lines = [np.column_stack([np.full(len(x), place), others]) for place in places]
        costs = np.column_stack([policy.expected_cost(x, actions) for actions in lines])
    else:
        axis, places = "Action", policy.menu.grid
        costs = policy.predictor.curves(policy.predictor.believe(x), policy.menu)
    if places.dtype.kind not in "if":
        axis, places = "Place among the choices", np.arange(1.0, len(places) + 1)
    order = np.argsort(places)
    by_row = tuple(map(tuple, costs[:, order].tolist()))
    return Curves(axis, isinstance(space, Choices), tuple(places[order].tolist()), by_row)


def _failures(policy: Policy) -> Iterator[str]:
    reasons = Counter(policy.training.failures) + Counter(policy.trial.failures)
    if reasons:
        leading = "; ".join(f"{n:,} {reason}" for reason, n in reasons.most_common(MOST_REASONS))
        more = "; and others" if len(reasons) > MOST_REASONS else ""
        yield (
            f"{counted(reasons.total(), 'simulation')} failed ({leading}{more}). Training and "
            "judging both leave those out, so costs hold for observations that can be simulated."
        )


def _doubts(
    policy: Policy, decisions: Array, surprise: Estimate, gain: ConfidenceInterval
) -> Iterator[str]:
    if surprise.exceeds(NOTABLE_SIGMAS) and surprise.value > NOTABLE_SHARE * abs(gain.value):
        yield (
            f"Realised costs are {number(surprise.value)} higher than the policy predicts. "
            "More simulations should narrow that."
        )
    share = np.isin(policy.actions.positions(decisions), (0, 1)).any(axis=1).mean()
    if share > AT_A_LIMIT and not isinstance(policy.actions, Choices):
        yield f"{percent(share)} of decisions lie at a limit of the range; consider widening it."


def _counts(policy: Policy) -> dict[str, int]:
    training, trial = policy.training, policy.trial
    counts = {
        "training simulations used": training.n_used,
        "training simulations failed": sum(training.failures.values()),
    }
    if trial.members is None:
        counts["test simulations used"] = len(trial.x)
        counts["test simulations failed"] = sum(trial.failures.values())
    return counts
