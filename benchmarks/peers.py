"""Other ways from draws and outcomes to decisions. Each returns decisions for the test rows."""

import numpy as np
import torch
from crepes import ConformalPredictiveSystem
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LEVELS = np.arange(1, 21) / 21


def features(draws):
    return np.quantile(draws, LEVELS, axis=1).T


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


def paper(split, level, n_steps=20_000):
    """The paper's recipe in plain torch: one network, with the bootstrap prior at λ = 1."""
    refits = np.array([plug_in(draws, level) for draws in split.refit_draws])
    floor = 0.01 * split.train_outcomes.std()
    inputs, outcomes, centre, scale = (
        torch.tensor(array, dtype=torch.float32)
        for array in (
            features(split.train_draws),
            split.train_outcomes,
            refits.mean(axis=0),
            np.maximum(refits.std(axis=0), floor),
        )
    )
    torch.manual_seed(0)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(
        linear(20, 20), relu(), linear(20, 20), relu(), linear(20, 10), relu(), linear(10, 1)
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(n_steps):
        decisions = network(inputs)[:, 0]
        short = outcomes - decisions
        loss = short**2 if level is None else torch.maximum(level * short, (level - 1) * short)
        optimiser.zero_grad()
        (loss + ((decisions - centre) / scale) ** 2 / 2).mean().backward()
        optimiser.step()
    with torch.no_grad():
        return network(torch.tensor(features(split.test_draws), dtype=torch.float32))[:, 0].numpy()
