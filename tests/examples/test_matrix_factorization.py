from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import torch

from pdt.models.python import PythonModel
from pdt.reproduction.published import plays_table

FOLDER = Path(__file__).parents[2] / "configs" / "lastfm"


def bind(reference="model.py:MatrixFactorization"):
    return PythonModel.bind(reference, base=FOLDER, hidden=("log_plays",))


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(80, 2)) @ rng.normal(size=(2, 60))
    table = plays_table(np.zeros(signal.shape))
    table["log_plays"] = signal.ravel() + rng.normal(size=signal.size)
    return table.sample(frac=1, replace=True, random_state=0)


@pytest.fixture(scope="module")
def posterior(rows):
    return bind().fit(rows, seed=0).posterior


def moments(posterior, rows):
    z, z_sd = (posterior[f"user_{part}"][rows["user"].tolist()] for part in ("mean", "sd"))
    w, w_sd = (posterior[f"artist_{part}"][rows["artist"].tolist()] for part in ("mean", "sd"))
    return (z * w).sum(1), ((z**2 + z_sd**2) * (w**2 + w_sd**2) - (z * w) ** 2).sum(1)


@pytest.mark.parametrize(
    ("reference", "expected_cost"),
    [
        ("model.py:MatrixFactorization", lambda variance: 0),
        ("lcvi.py:squared", lambda variance: 0.3 * variance),
        ("lcvi.py:tilted_50", lambda variance: NormalDist().pdf(0) * variance.sqrt()),
    ],
)
def test_the_fit_is_a_stationary_point_of_its_bound(reference, expected_cost, rows):
    fitted = bind(reference).fit(rows, seed=0).posterior
    q = {name: torch.tensor(array).double().requires_grad_() for name, array in fitted.items()}
    mean, variance = moments(q, rows)
    misfit = ((torch.tensor(rows["log_plays"].to_numpy()) - mean) ** 2 + variance) / 2
    divergence = (q["artist_mean"] ** 2 + q["artist_sd"] ** 2) / 200 - q["artist_sd"].log()

    ((misfit + expected_cost(1 + variance)).sum() + divergence.sum()).backward()

    for name in ("artist_mean", "artist_sd"):
        assert (q[name].grad * q["artist_sd"]).abs().max() < 0.01


def test_draws_have_the_approximations_mean_and_variance(posterior, rows):
    draws = np.concatenate(list(bind().predict(posterior, rows, seed=0)))
    mean, variance = moments(posterior, rows)

    assert draws.mean(axis=1) == pytest.approx(mean, abs=0.05)
    assert draws.var(axis=1) == pytest.approx(1 + variance, rel=0.1)


def test_text_ids_give_the_same_draws(posterior, rows):
    as_text = rows.astype({"user": str, "artist": str})

    assert np.array_equal(*(next(bind().predict(posterior, each, 0)) for each in (rows, as_text)))


@pytest.mark.parametrize("kind", ["Int64", "str"])
def test_unknown_ids_get_a_status(kind):
    rows = pd.DataFrame(
        {"user": [0, 992, -1, None, 5], "artist": [99, 0, 0, 0, 100]}, dtype="Int64"
    )

    statuses = bind().statuses(rows.astype(kind))

    assert statuses.tolist() == ["ok", *["unknown user"] * 3, "unknown artist"]
