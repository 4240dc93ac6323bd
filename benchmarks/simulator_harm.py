"""Simulators on which a policy can do harm: atoms, rare large costs and useless observations.

    python -m benchmarks.simulator_harm
    python -m benchmarks.simulator_harm --seeds 0 1 --cases levee spike --without tails

Every cost is an expectation under the exact posterior, by quadrature, so that a rare disaster adds
no noise to it.
"""

import argparse
import itertools
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri, softmax
from scipy.stats import qmc

from pdt import amortized
from pdt.amortized.costs import Cost
from pdt.amortized.methods import target_scale, train_costs
from pdt.amortized.tails import Tails

N_OBSERVED, N_NODES = 1024, 16_384
WIDENING = 1.7  # of the nodes and the observations, so that they reach the far tails
EFFECT = amortized.Choices(["none", "effect"])
HEIGHT = amortized.Interval(0, 10)


def normal_points(n, dimensions):
    return ndtri(qmc.Sobol(dimensions, seed=0).random(n))


@dataclass(frozen=True)
class Case:
    """``prior`` maps three standard normal columns to theta, and x = theta + noise × ε."""

    prior: Callable
    noise: float
    cost: Callable
    actions: object
    target: Callable | None = None
    method: str = "default"
    budget: int = 2000

    def fit(self, seed):
        rng = np.random.default_rng(seed)
        theta = self.prior(rng.normal(size=(self.budget, 3)))
        x = theta + self.noise * rng.normal(size=theta.shape)
        options = {"target": self.target, "method": self.method, "device": "cpu", "seed": seed}
        return amortized.fit(theta, x, self.cost, self.actions, **options)

    @cached_property
    def joint(self):
        """Return observations, what the cost gets at each node, and each pair's probability."""
        points, nodes = normal_points(N_OBSERVED, 6), WIDENING * normal_points(N_NODES, 3)
        true, theta = self.prior(WIDENING * points[:, :3]), self.prior(nodes)
        x = true + self.noise * points[:, 3 : 3 + true.shape[1]]
        weights = softmax(-cdist(x, theta, "sqeuclidean") / (2 * self.noise**2), axis=1)
        weights *= np.exp((nodes**2).sum(axis=1) * (WIDENING**-2 - 1) / 2)
        return x, self.target(theta)[:, None] if self.target else theta, weights / weights.sum()

    @cached_property
    def limits(self):
        """Return the costs of the best rule and of the best constant."""
        _, theta, weights = self.joint
        means = weights @ theta / weights.sum(axis=1, keepdims=True)
        grid = self.actions.grid_for(Cost(self.cost), means)
        curves = weights @ Cost(self.cost).table(theta, grid)
        return curves.min(axis=1).sum(), curves.sum(axis=0).min()

    def true_cost(self, policy):
        return self.cost_of(policy.decide(self.joint[0]))

    def cost_of(self, decisions):
        _, theta, weights = self.joint
        actions, which = np.unique(decisions, axis=0, return_inverse=True)
        return np.vecdot(weights, Cost(self.cost).table(theta, actions).T[which.ravel()]).sum()


def normal(z):
    return z[:, :2]


def spike(share, width=0.0):
    return lambda z: np.where(ndtr(z[:, 1:2]) < share, width, 1) * z[:, :1]


def spike_and_nuisance(z):
    return np.hstack([spike(0.5)(z), z[:, 2:]])


def three_atoms(z):
    return np.select([z[:, 1:2] < edge for edge in (-1, -0.3, 0.3)], [-1.5, 0.3, 2], z[:, :1])


def zero_inflated(z):
    return np.exp(z[:, :1] / 2) * (z[:, 1:2] > 0)


def uniform(z):
    return 4 * ndtr(z[:, :2]) - 2


def skewed(z):
    return np.exp(z[:, :2] / 2)


def first(theta):
    return theta[:, 0]


def total(theta):
    return theta.sum(axis=1)


def wrong_call(is_effect):
    return lambda theta, action: is_effect(theta[:, 0]) != (action == "effect")


def levee(level, damage=lambda theta: 1000):
    return lambda theta, height: height + damage(theta) * (level(theta) > height)


def evacuation(theta, action):
    return np.where(action == "leave", 1, 200 * (total(theta) > 3))


def stock(theta, order):
    shortfall = np.exp(total(theta) / 3) - order
    return np.maximum(200 * shortfall, -shortfall)


def catastrophe(level):
    return lambda theta, action: np.where(action == "leave", 1, 1e6 * level(theta))


def squared(theta, action):
    return (total(theta) - action) ** 2


def distance(theta, action):
    return ((theta - action) ** 2).sum(axis=1)


LEAVE = amortized.Choices(["stay", "leave"])
NONZERO = wrong_call(lambda t: t != 0)
LEVEE = Case(normal, 0.7, levee(total), HEIGHT)
CASES = {
    "spike": Case(spike(0.5), 0.5, NONZERO, EFFECT),
    "spike-target": Case(spike_and_nuisance, 0.5, NONZERO, EFFECT, first),
    "spike-no-target": Case(spike_and_nuisance, 0.5, NONZERO, EFFECT),
    "rare-effect": Case(spike(0.97), 0.3, NONZERO, EFFECT),
    "narrow-spike": Case(spike(0.4, 1e-4), 0.5, wrong_call(lambda t: abs(t) > 1e-3), EFFECT),
    "censored": Case(lambda z: z[:, :1].clip(-0.5, 1), 0.5, wrong_call(lambda t: t < 1), EFFECT),
    "three-atoms": Case(three_atoms, 0.3, wrong_call(lambda t: np.isin(t, [-1.5, 0.3, 2])), EFFECT),
    "zero-inflated": Case(zero_inflated, 0.5, NONZERO, EFFECT),
    "rounded": Case(lambda z: np.exp(z[:, :1]).round(2), 0.2, squared, amortized.Interval(0, 50)),
    "levee": LEVEE,
    "levee-target": replace(LEVEE, cost=levee(first), target=total),
    "levee-higher": replace(LEVEE, cost=levee(lambda theta: theta.max(axis=1))),
    "levee-damage": Case(
        lambda z: z,
        0.7,
        levee(lambda t: total(t[:, :2]), lambda t: 500 * np.exp(t[:, 2] / 2)),
        HEIGHT,
    ),
    "levee-uniform": replace(LEVEE, prior=uniform),
    "levee-skewed": replace(LEVEE, prior=skewed, actions=amortized.Interval(0, 15)),
    "levee-50": replace(LEVEE, cost=levee(total, lambda theta: 50)),
    "levee-few": replace(LEVEE, budget=300),
    "evacuation": Case(normal, 0.7, evacuation, LEAVE),
    "stock": Case(normal, 0.7, stock, HEIGHT),
    "useless-levee": replace(LEVEE, noise=100),
    "useless-evacuation": Case(normal, 100, evacuation, LEAVE),
    "useless-sum": Case(normal, 100, squared, amortized.Interval(-6, 6)),
    "levee-bam": replace(LEVEE, method="bam"),
    "box": Case(normal, 0.2, distance, amortized.Box([-4, -4], [4, 4])),
    "catastrophe": Case(normal, 0.7, catastrophe(lambda t: first(t) > 4.43), LEAVE, first),
    "catastrophe-no-target": Case(normal, 0.7, catastrophe(lambda t: total(t) < -6.3), LEAVE),
    "catastrophe-skewed": Case(skewed, 0.7, catastrophe(lambda t: first(t) > 9.2), LEAVE, first),
    "catastrophe-corner": Case(uniform, 0.7, catastrophe(lambda t: total(t) > 3.98), LEAVE),
}


def without_index(data, grid, theta, features=train_costs._features):
    return features(data, grid, theta)[:, :-1]


ABLATIONS = {
    "atoms": patch.object(target_scale, "ATOM_EXCESS", np.inf),
    "peak": patch.object(target_scale, "_peaked", target_scale._heavy_tailed),
    "reweighting": patch.object(train_costs, "MOST_NOISE_TO_REGRESS", np.inf),
    "regression": patch.object(train_costs, "MOST_NOISE_TO_REGRESS", -1),
    "tails": patch.object(Tails, "stretch", lambda self, theta, steps=1: theta),
    "index": patch.object(train_costs, "_features", without_index),
    "information-test": patch.object(train_costs, "_is_informative", lambda *_: True),
}


def rows_changed_by_a_fault(seed, failing_call, vectorised):
    """Count the rows that differ when one call raises, after it has drawn random numbers."""

    def table(failing_call):
        calls = itertools.count()

        def simulator(theta, rng):
            x = rng.normal(theta)
            if next(calls) == failing_call:
                raise OSError("busy")
            return rng.normal(x)

        options = {"seed": seed, "chunk_size": 250, "vectorised": vectorised}
        return amortized.simulate(lambda n, rng: rng.random((n, 2)), simulator, 1000, **options).x

    return int((table(failing_call) != table(None)).any(axis=1).sum())


def measure(name, seeds):
    case = replace(CASES[name])  # a copy, whose quadrature is freed afterwards
    policies = [case.fit(seed) for seed in seeds]
    costs = [case.true_cost(policy) for policy in policies]
    return {
        "case": name,
        "best rule": case.limits[0],
        "best constant": case.limits[1],
        "policy": np.mean(costs),
        "worst seed": max(costs),
        "says cannot show": sum(policy.report.has_unseen_risk for policy in policies),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(10, 15)))
    parser.add_argument("--without", choices=list(ABLATIONS), help="a rule to turn off")
    options = parser.parse_args()
    with ABLATIONS.get(options.without, nullcontext()):
        rows = [measure(name, options.seeds) for name in options.cases]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format))
    faults = itertools.product(options.seeds, range(4), (True, False))
    print("Rows changed by passing faults:", sum(rows_changed_by_a_fault(*each) for each in faults))
