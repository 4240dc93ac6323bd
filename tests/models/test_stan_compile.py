import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pdt.errors import FitError, InputError
from pdt.models.stan.compile import executable, syntax_error
from pdt.models.stan.inference import Inference
from pdt.models.stan.model import StanModel
from pdt.models.stan.program import read_program
from pdt.models.stan.toolchain import find_toolchain

PROGRAMS = Path(__file__).parent / "programs"
ROWS = pd.DataFrame({"y": np.linspace(-1, 1, 50)})


@pytest.fixture
def wrap_make(tmp_path, monkeypatch):
    """Use the installed CmdStan as a user's own, with an empty cache and a script around make."""
    toolchain = find_toolchain()
    script = tmp_path / "make"
    own = {"CMDSTAN": toolchain.cmdstan, "MAKE": script, "PDT_CACHE_DIR": tmp_path / "my cache"}
    for name, value in (toolchain.environment | own).items():
        monkeypatch.setenv(name, str(value))

    def wrap(commands):
        script.write_text(f'#!/bin/sh\n{commands}\nexec "{toolchain.make}" "$@"\n')
        script.chmod(0o755)

    return wrap


def bind_latent(program):
    return StanModel.bind(
        program,
        {"N": {"count": "rows"}, "y": {"column": "y"}},
        predict=None,
        generated="y_rep",
        base=program.parent,
        inference=Inference("laplace"),
        table=ROWS,
        hidden=("y",),
    )


def test_four_workers_compile_once_and_get_the_serial_results(tmp_path, wrap_make):
    wrap_make(f'echo >> "{tmp_path}/builds"')
    (tmp_path / "my folder").mkdir()
    model = bind_latent(shutil.copy(PROGRAMS / "latent.stan", tmp_path / "my folder/2 parts.stan"))

    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as workers:
        fits = list(workers.map(model.fit, [ROWS] * 4, range(4)))

    for seed, fit in enumerate(fits):
        np.testing.assert_array_equal(fit.posterior["z"], model.fit(ROWS, seed).posterior["z"])
    assert (tmp_path / "builds").read_text() == "\n"
    assert len(list((tmp_path / "my folder").iterdir())) == 1


@pytest.mark.parametrize("n_rows", [10, 50])
def test_parameters_sized_by_the_rows_are_refused(n_rows):
    model, rows = bind_latent(PROGRAMS / "latent.stan"), ROWS[:n_rows]

    with pytest.raises(InputError, match="sized by the rows"):
        model.verify(model.fit(rows, seed=1).posterior, rows)


def test_a_killed_compile_leaves_no_executable(tmp_path, wrap_make):
    wrap_make('echo half > "$1"; kill -9 $$')

    with pytest.raises(FitError, match="does not compile"):
        executable(read_program(PROGRAMS / "latent.stan"))

    assert not list((tmp_path / "my cache").rglob("model*"))


def test_a_syntax_error_is_stans_own_message(tmp_path):
    (tmp_path / "bad.stan").write_text("parameters { real a; }\nmodel { a ~ normal(b, 1); }")

    with pytest.raises(FitError, match=r"(?s)bad\.stan.*line 2.*\"b\" not in scope"):
        executable(read_program(tmp_path / "bad.stan"))


def test_an_include_counts_in_the_hash_and_the_folder_does_not(tmp_path):
    copy = shutil.copytree(PROGRAMS, tmp_path / "copy")
    original = read_program(PROGRAMS / "line.stan").digest
    assert read_program(copy / "line.stan").digest == original

    (copy / "parts/line.stan").write_text("// changed")

    assert read_program(copy / "line.stan").digest != original


def test_stanc_gets_no_option_that_cmdstan_2_37_lacks(tmp_path, monkeypatch):
    stanc = tmp_path / "bin" / "stanc"
    stanc.parent.mkdir()
    stanc.write_text(
        '#!/bin/sh\nfor word; do case "$word" in\n'
        "--include-paths=*|--name=*|--o=*|*.stan) ;; *) exit 124 ;;\nesac; done\n"
    )
    stanc.chmod(0o755)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))

    assert syntax_error(read_program(PROGRAMS / "latent.stan")) is None


def test_a_wrong_cmdstan_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))

    with pytest.raises(InputError, match="CMDSTAN is"):
        find_toolchain()
