"""Other ways from draws and outcomes to decisions. Each returns decisions for the test rows."""

from itertools import pairwise

import numpy as np
import torch
from crepes import ConformalPredictiveSystem
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pdt

LEVELS = np.arange(1, 21) / 21


def features(draws):
    return pdt.quantiles(draws, LEVELS, draw_axis=1)


def plug_in(draws, level):
    """A level of None stands for the squared loss."""
    return draws.mean(axis=1) if level is None else np.quantile(draws, level, axis=1)


def conformal(split, level):
    """A conformal predictive system around the predictive mean, normalised by its spread."""
    (mean, spread), (new_mean, new_spread) = (
        (draws.mean(axis=1), draws.std(axis=1) + 1e-9)
        for draws in (split.train_draws, split.test_draws)
    )
    residuals = split.train_outcomes - mean
    if level is None:
        return new_mean + new_spread * np.mean(residuals / spread)
    system = ConformalPredictiveSystem().fit(residuals, sigmas=spread)
    return system.predict_percentiles(new_mean, new_spread, higher_percentiles=100 * level).ravel()


def linear(split, level):
    """Linear quantile regression on the quantiles, or least squares for the squared loss."""
    regression = LinearRegression() if level is None else QuantileRegressor(quantile=level, alpha=0)
    return _on_quantiles(make_pipeline(StandardScaler(), regression), split)


def boosting(split, level):
    loss = {"loss": "squared_error"} if level is None else {"loss": "quantile", "quantile": level}
    model = HistGradientBoostingRegressor(**loss, max_depth=3, learning_rate=0.05, random_state=0)
    return _on_quantiles(model, split)


def _on_quantiles(model, split):
    model.fit(features(split.train_draws), split.train_outcomes)
    return model.predict(features(split.test_draws))


def paper(cases):
    """The paper's recipe in plain torch, with the bootstrap prior at λ = 1.

    Trains one network for each (split, level) side by side, and returns their test decisions.
    """
    refits = np.array([[plug_in(each, level) for each in s.refit_draws] for s, level in cases])
    outcomes = np.array([split.train_outcomes for split, _ in cases])
    inputs, outcomes, centre, scale, levels = (
        torch.tensor(np.asarray(array), dtype=torch.float32)
        for array in (
            [features(split.train_draws) for split, _ in cases],
            outcomes,
            refits.mean(axis=1),
            np.maximum(refits.std(axis=1), 0.01 * outcomes.std(axis=1, keepdims=True)),
            [[level or 0] for _, level in cases],
        )
    )
    torch.manual_seed(0)
    layers = [
        [
            ((2 * torch.rand(len(cases), rows, n_out) - 1) / n_in**0.5).requires_grad_()
            for rows in (n_in, 1)
        ]
        for n_in, n_out in pairwise((20, 20, 20, 10, 1))
    ]

    def network(signal):
        for weights, bias in layers[:-1]:
            signal = torch.baddbmm(bias, signal, weights).relu()
        return torch.baddbmm(layers[-1][1], signal, layers[-1][0])[..., 0]

    optimiser = torch.optim.Adam([tensor for layer in layers for tensor in layer], lr=0.01)
    n_rows = outcomes.shape[1]
    for _ in range(20_000):
        rows = slice(None) if n_rows <= 512 else torch.randint(n_rows, (512,))
        decisions = network(inputs[:, rows])
        short = outcomes[:, rows] - decisions
        loss = torch.where(levels == 0, short**2, short * (levels - (short < 0).float()))
        prior = ((decisions - centre[:, rows]) / scale[:, rows]) ** 2 / 2
        optimiser.zero_grad()
        (loss + prior).mean(dim=1).sum().backward()
        optimiser.step()
    tests = np.array([features(split.test_draws) for split, _ in cases])
    with torch.no_grad():
        return network(torch.tensor(tests, dtype=torch.float32)).numpy()
