"""What a release stored must open, and decide as it did, in every later one.

``stored/vN`` was written by format version N and never changes; ``stored_samples.py`` writes one.
"""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stored_samples

import pdt
from pdt.storage import names, saved

STORED = Path(__file__).parent / "stored"
V1 = STORED / "v1"
LOCATIONS = np.linspace(-2, 2, 5)[:, None]
HOUSES = pd.DataFrame(
    {"house": [1, 2], "county": ["ANOKA", "AITKIN"], "floor": [0, 1], "log_uranium": [-0.8, -0.7]}
)


def cost(theta, action):
    return np.abs(theta[:, 0] - action)


def test_a_stan_run_a_maker_and_a_policy_of_version_1_decide_as_they_did():
    expected = json.loads((V1 / "decisions.json").read_text())
    maker = pdt.load(V1 / "maker")

    found = {
        "maker": maker.decide(LOCATIONS + np.linspace(-1, 1, 200), draw_axis=1),
        "policy": pdt.load(V1 / "policy", cost=cost).decide(LOCATIONS),
        "run": pdt.load_run(V1 / "run").decide(HOUSES)["decision"],
    }

    for name, decisions in found.items():
        assert decisions.tolist() == pytest.approx(expected[name], abs=1e-3)
    assert "held-out rows" in str(maker.report)


@pytest.mark.parametrize("version", range(1, saved.VERSION + 1))
def test_every_sample_decides_as_it_did(version):
    folder = STORED / f"v{version}"
    expected = json.loads((folder / "samples.json").read_text())

    found = stored_samples.decisions(folder)

    assert found.keys() == expected.keys()
    for name, decisions in found.items():
        assert decisions == pytest.approx(expected[name], abs=1e-3), name


def test_everything_in_the_samples_opens_work_for_reuse_included():
    folders = [index.parent for index in STORED.rglob(saved.INDEX)]
    functions = {"custom": stored_samples.lopsided, "policy": cost}
    functions |= {name: function for name, (function, *_) in stored_samples.POLICIES.items()}

    for folder in folders:
        assert saved.load(folder, functions.get(folder.name)) is not None


def test_the_samples_hold_every_stored_class():
    text = "".join(file.read_text() for file in STORED.rglob(saved.INDEX))

    # Only `pdt reproduce` keeps a Reference, among work that no other release reads.
    assert names.CLASSES.keys() - set(re.findall(r'"([\w.]+)": \{', text)) == {"Reference"}
