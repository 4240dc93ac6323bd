"""The entry for simulators: from simulations and a cost to a policy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from pdt.amortized.actions import Actions, check_actions
from pdt.amortized.costs import Cost, CostFunction
from pdt.amortized.familiar import Familiar
from pdt.amortized.methods.protocol import Predictor
from pdt.amortized.policy import Policy, TestSet, Training, probe
from pdt.amortized.simulating import check_whole
from pdt.amortized.simulations import Simulations, Target
from pdt.arrays import Device
from pdt.errors import InputError
from pdt.randomness import Purpose, stream

if TYPE_CHECKING:
    from pdt.amortized.methods.training_set import TrainingSet

Method = Literal["default", "bam", "npe"]

LEAST_SIMULATIONS = 20
PRIOR_SAMPLE = 5000


def fit(
    theta: Any,
    x: Any,
    cost: CostFunction,
    actions: Actions,
    *,
    target: Target | None = None,
    status: Any = None,
    method: Method = "default",
    device: Device = "auto",
    seed: int = 0,
) -> Policy:
    """Learn the action of least expected cost for any observation, from simulations.

    Parameters
    ----------
    theta, x
        Draws from the prior (n, d), and their simulated summaries (n, k). A row that is not finite
        is counted as failed and left out.
    cost
        ``cost(theta, action)`` maps NumPy arrays (m, d) and (m,) to (m,).
    actions
        An ``Interval``, ``Choices`` or a ``Box``.
    target
        Maps ``theta`` to the one number that matters. The cost then gets that, shape (m, 1).
    status
        For each row "ok", or why it failed, as ``simulate`` gives it. The report counts these.
    method
        ``"bam"`` and ``"npe"`` are the published methods.

    Examples
    --------
    >>> from pdt import amortized
    >>> rng = np.random.default_rng(0)
    >>> theta = rng.normal(size=(500, 1))
    >>> x = theta + rng.normal(size=(500, 1))
    >>> squared = lambda theta, action: (theta[:, 0] - action) ** 2
    >>> policy = amortized.fit(theta, x, squared, amortized.Interval(-5, 5))
    >>> bool(abs(policy.decide([[1.0]])[0] - 0.5) < 0.2)
    True
    """
    if method not in get_args(Method):
        raise InputError(f"method must be default, bam or npe, not {method!r}")
    check_actions(actions)
    check_whole("seed", seed, 0)
    simulations = Simulations.of(theta, x, status)
    theta, x = simulations.usable(LEAST_SIMULATIONS, target)
    rng = stream(seed, Purpose.LEARN)
    order = rng.permutation(len(x))
    theta, x = theta[order], x[order]
    probed = probe(cost, actions, theta)
    # A cost with noise of its own cannot be recognised by its values.
    known = probed if np.array_equal(probed, probe(cost, actions, theta)) else None

    from pdt.amortized.methods.training_set import TrainingSet
    from pdt.correctors.descent import find_device, training_mode

    data = TrainingSet(theta, x, Cost(cost), actions, rng, find_device(device))
    with training_mode():
        predictor, n_members = _train(data, method)
    rows = np.concatenate([data.held_out(member) for member in range(n_members)])
    members = np.arange(n_members).repeat(len(rows) // n_members)
    training = Training(
        theta[:PRIOR_SAMPLE], simulations.summaries, len(x), simulations.failures(), known,
        simulations.parameters,
    )  # fmt: skip
    held_out = TestSet(theta[rows], x[rows], members, {})
    return Policy(method, actions, cost, predictor, Familiar.learn(x, rng), training, held_out)


def _train(data: TrainingSet, method: Method) -> tuple[Predictor, int]:
    """Return the predictor, and the number of its members."""
    from pdt.amortized.methods.train_bam import train_bam
    from pdt.amortized.methods.train_costs import train_on_costs
    from pdt.amortized.methods.train_ensemble import N_MEMBERS
    from pdt.amortized.methods.train_mixture import train_mixture

    if method == "npe":
        from pdt.amortized.methods.npe import train_npe

        return train_npe(data), 1
    if method == "bam":
        return train_bam(data), 1
    return train_mixture(data) if data.theta.shape[1] == 1 else train_on_costs(data), N_MEMBERS
