"""The files in stan_output are CmdStan 2.39's own, from the program beside them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pdt.errors import InputError
from pdt.forecasts.stan_csv import read_stan_csv, stan_csv_variables

OUTPUT = Path(__file__).parent / "stan_output"


def edited(tmp_path, name, edit):
    path = tmp_path / name
    path.write_bytes(edit((OUTPUT / name).read_text()).encode())
    return path


@pytest.mark.parametrize(
    ("name", "n_draws"),
    [
        ("sample", 5),
        ("warmup", 3),
        ("unadapted", 5),
        ("fixed", 5),
        ("advi", 5),
        ("advi_unadapted", 5),
        ("pathfinder", 5),
        ("pathfinder_single", 7),
        ("pathfinder_nopsis", 14),
        ("laplace", 5),
        ("mode", 1),
        ("from_advi_gq", 5),
        ("from_warmup_gq", 3),
    ],
)
def test_every_method_gives_its_last_rows_as_draws(name, n_draws):
    path = OUTPUT / f"{name}.csv"
    rows = pd.read_csv(path, comment="#", skipinitialspace=True)

    draws = read_stan_csv(path)

    np.testing.assert_allclose(draws["y"], rows[["y.1", "y.2"]].tail(n_draws))
    np.testing.assert_array_equal(draws["grid"], [[[11, 12, 13], [21, 22, 23]]] * n_draws)
    np.testing.assert_array_equal(draws["odd"], [[np.nan, np.inf, -np.inf]] * n_draws)


def test_sampler_columns_tuples_and_complex_numbers_are_variables():
    draws = read_stan_csv(OUTPUT / "sample.csv")

    assert list(draws) == stan_csv_variables(OUTPUT / "sample.csv")
    assert draws["divergent__"].shape == draws["mu"].shape == (5,)
    np.testing.assert_array_equal(draws["pair:1"], draws["mu"])
    np.testing.assert_array_equal(draws["pair:2"], [[1, 2]] * 5)
    np.testing.assert_array_equal(draws["z"], [[1, 2]] * 5)


def test_only_the_variables_asked_for_are_returned():
    everything = read_stan_csv(OUTPUT / "advi.csv")

    some = read_stan_csv(OUTPUT / "advi.csv", ["grid", "log_p__"])

    assert list(some) == ["grid", "log_p__"]
    for name, values in some.items():
        np.testing.assert_array_equal(values, everything[name])
    assert read_stan_csv(OUTPUT / "advi.csv", []) == {}


def test_an_unknown_variable_lists_the_known_ones():
    with pytest.raises(InputError, match=r"no variable 'y_rep'.*mu, y, grid"):
        read_stan_csv(OUTPUT / "advi.csv", ["y_rep"])


def test_an_advi_file_of_1001_rows_holds_1000_draws(tmp_path):
    path = tmp_path / "advi.csv"
    header = "# method = variational\n#   output_samples = 1000 (Default)\nlp__,mu\n"
    path.write_text(header + "".join(f"0,{row}\n" for row in range(1001)))

    np.testing.assert_array_equal(read_stan_csv(path)["mu"], np.arange(1, 1001))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("= true", "= 1").replace("= false", "= 0"),
        lambda text: text.replace("\n", "\r\n"),
    ],
    ids=["flags as digits", "Windows line ends"],
)
def test_warmup_is_dropped_however_the_header_is_written(tmp_path, edit):
    draws = read_stan_csv(edited(tmp_path, "warmup.csv", edit))

    np.testing.assert_array_equal(draws["mu"], [2.9638178, 2.730265, 1.6724455])


@pytest.mark.parametrize("n_lost", [1, 2, 40])
def test_a_cut_file_is_refused_by_file_and_line(tmp_path, n_lost):
    path = edited(tmp_path, "advi.csv", lambda text: text[:-n_lost])
    last_line = len(path.read_text().splitlines())

    with pytest.raises(InputError, match=rf"advi\.csv, line {last_line}: .*cut off"):
        read_stan_csv(path, ["mu"])


@pytest.mark.parametrize("name", ["warmup", "advi", "pathfinder", "laplace", "from_advi_gq"])
def test_a_file_with_fewer_draws_than_promised_is_refused(tmp_path, name):
    shutil.copy(OUTPUT / "advi.csv", tmp_path)

    def drop_last_draw(text):
        lines = text.splitlines(keepends=True)
        return "".join(lines[: max(i for i, line in enumerate(lines) if line[0] != "#")])

    with pytest.raises(InputError, match=rf"{name}\.csv holds (4 of the 5|2 of the 3) draws"):
        read_stan_csv(edited(tmp_path, f"{name}.csv", drop_last_draw))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n# note\n3\n4,5\n", "line 4: 1 values for 2 columns"),
        ("a,b\n1,2\n# note\n3,x\n4,5\n", "line 4: could not convert"),
        ("# method = sample\n", "holds no draws"),
        ("a,b\n", "holds no draws"),
        ("a.1,a.3\n1,2\n", "do not fill an array"),
        ("# method = sample\na\n1\n", "settings are damaged"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "fit.csv").write_text(text)

    with pytest.raises(InputError, match=rf"fit\.csv.*{message}"):
        read_stan_csv(tmp_path / "fit.csv")


def test_generated_quantities_without_their_fit_are_refused(tmp_path):
    path = edited(tmp_path, "from_advi_gq.csv", str)

    with pytest.raises(InputError, match=r"advi\.csv, which is not beside it"):
        read_stan_csv(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read_stan_csv(tmp_path / "absent.csv")
