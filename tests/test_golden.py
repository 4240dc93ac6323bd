"""Training gives the decisions that release 0.1.0 gave on the same rows."""

import json
from pathlib import Path

import pytest
from stored_samples import MAKERS, NEW_DRAWS, NEW_MARGINS, write_makers

import pdt


def test_training_gives_the_same_decisions(tmp_path):
    expected = json.loads((Path(__file__).parent / "stored/v1/samples.json").read_text())
    write_makers(tmp_path)

    for name, (loss, _) in MAKERS.items():
        found = pdt.load(tmp_path / name, loss).decide(NEW_DRAWS, draw_axis=1, columns=NEW_MARGINS)
        # The paper's 20,000 steps magnify the rounding errors that differ between processors.
        tolerance = 0.5 if name == "paper" else 1e-3
        assert found == pytest.approx(expected[f"makers/{name}"], abs=tolerance), name
