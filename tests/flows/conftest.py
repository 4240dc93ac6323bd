"""Real Prefect and Dask for the flows' tests, and a job that is quick to fit."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pdt_flows.runtime.server import quieten

quieten()

# A straight line, predicted one standard deviation too high. It logs its fits, and fails on
# request, through files beside it.
MODEL = """
import os
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


class Line:
    def fit(self, rows, seed):
        with (HERE / "fits.log").open("a") as log:
            print(os.getpid(), file=log)
        if (HERE / "fail-fit").exists():
            raise RuntimeError("this fit was asked to fail")
        return {"line": np.polyfit(rows["x"], rows["y"], 1)}

    def statuses(self, rows):
        return np.where(rows["x"].isna(), "missing x", "ok")

    def predict(self, posterior, rows, rng):
        mean = np.polyval(posterior["line"], rows["x"].to_numpy()) + 1
        return mean[:, None] + rng.standard_normal((len(rows), 200))
"""
CONFIG = """
data: {path: table.csv, id: [id], outcome: y, split: split}
model: {python: model.py:Line}
loss: {name: tilted, level: 0.8}
resampling: {count: 2}
"""


def make_rows(n_rows, seed=0):
    """y is 2x plus standard Gaussian noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows).round(4)
    return pd.DataFrame(
        {
            "id": [f"{i:04}" for i in range(n_rows)],
            "shop": rng.choice(["007", "NA", "north"], n_rows),
            "x": x,
            "y": (2 * x + rng.normal(size=n_rows)).round(4),
            "split": np.where(np.arange(n_rows) % 2, "test", "train"),
        }
    )


@dataclass(frozen=True)
class Job:
    folder: Path

    @classmethod
    def write(cls, folder, n_rows=1200):
        folder.mkdir(parents=True, exist_ok=True)
        make_rows(n_rows).to_csv(folder / "table.csv", index=False)
        (folder / "model.py").write_text(MODEL)
        (folder / "config.yaml").write_text(CONFIG)
        return cls(folder)

    @property
    def config(self):
        return self.folder / "config.yaml"

    @property
    def run(self):
        return self.folder / "run"

    @property
    def n_fits(self):
        return len((self.folder / "fits.log").read_text().split())

    def report(self):
        return json.loads((self.run / "report.json").read_text())


def run_pdt(*arguments, ok=True, env=None, **options):
    """Run the command. It must succeed, or with ``ok=False`` fail without a traceback."""
    command = [str(Path(sys.executable).with_name("pdt")), *map(str, arguments)]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=600,
        env=os.environ | (env or {}),
        **options,
    )
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="session")
def pdt_command():
    return run_pdt


@pytest.fixture(scope="session")
def rows():
    return make_rows


@pytest.fixture
def job(tmp_path):
    return Job.write(tmp_path / "my job")


@pytest.fixture(scope="session")
def trained_job(tmp_path_factory):
    """A job whose run is published. Tests must not change it."""
    job = Job.write(tmp_path_factory.mktemp("trained"))
    run_pdt("run", job.config, "--out", job.run)
    return job


@pytest.fixture(scope="module")
def services():
    """One Prefect server and one local cluster, for a module that calls flows in process."""
    from pdt_flows.config import JobConfig
    from pdt_flows.runtime.session import session

    with session(JobConfig()):
        yield
