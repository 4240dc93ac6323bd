"""What a release stored must open, and decide as it did, in every later one.

``stored/vN`` was written by format version N and never changes. To add a version's samples, run
``python tests/test_stored.py RUN`` with a run of the radon example.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdt
from pdt.storage import saved

STORED = Path(__file__).parent / "stored"
LOCATIONS = np.linspace(-2, 2, 5)[:, None]
HOUSES = pd.DataFrame(
    {"house": [1, 2], "county": ["ANOKA", "AITKIN"], "floor": [0, 1], "log_uranium": [-0.8, -0.7]}
)


def cost(theta, action):
    return np.abs(theta[:, 0] - action)


def decisions(folder):
    draws = LOCATIONS + np.linspace(-1, 1, 200)
    return {
        "maker": pdt.load(folder / "maker").decide(draws, draw_axis=1).tolist(),
        "policy": pdt.load(folder / "policy", cost=cost).decide(LOCATIONS).tolist(),
        "run": pdt.load_run(folder / "run").decide(HOUSES)["decision"].tolist(),
    }


@pytest.mark.parametrize("version", range(1, saved.VERSION + 1))
def test_stored_objects_open_and_decide_as_they_did(version):
    folder = STORED / f"v{version}"
    expected = json.loads((folder / "decisions.json").read_text())

    for name, found in decisions(folder).items():
        assert found == pytest.approx(expected[name], abs=1e-3)
    assert "held-out rows" in str(pdt.load(folder / "maker").report)


def write_samples(radon_run):
    folder, rng = STORED / f"v{saved.VERSION}", np.random.default_rng(0)
    means = rng.normal(size=(100, 1))
    seen = means + rng.normal(size=(100, 1))
    pdt.fit(means + 2 + rng.normal(size=(100, 200)), seen, pdt.TiltedLoss(0.8), draw_axis=1).save(
        folder / "maker"
    )
    pdt.amortized.fit(means, seen, cost, pdt.amortized.Interval(-3, 3)).save(folder / "policy")

    run = pdt.load_run(radon_run)
    model, function = run.model, run.model.function
    unplaced = replace(function, source=replace(function.source, root="radon"))
    model = replace(model, program=replace(model.program, root="radon"), function=unplaced)
    posteriors = {fit: model.thin(each, 10) for fit, each in run.posteriors.items()}
    saved.save(replace(run, model=model, posteriors=posteriors, n_draws=10), folder / "run")
    (folder / "decisions.json").write_text(json.dumps(decisions(folder), indent=1) + "\n")


if __name__ == "__main__":
    write_samples(sys.argv[1])
