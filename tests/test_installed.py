"""The package as users get it: from a wheel and from a git URL, away from the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_writes_and_runs_the_example(source, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        [package] = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv" / "bin"
    call(programs / "pip", "install", "--no-deps", package, cwd=tmp_path)
    # The dependencies are borrowed. A folder named in a .pth file does not have its own .pth read.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    call(programs / "pdt", "init", "example", cwd=tmp_path)
    call(programs / "pdt", "run", "example/config.yaml", "--out", "run", cwd=tmp_path)

    where = call(programs / "python", "-c", "import pdt; print(pdt.__file__)", cwd=tmp_path)
    assert where.startswith(str(packages))
    assert (pd.read_parquet(tmp_path / "run" / "decisions")["status"] == "ok").sum() == 459
