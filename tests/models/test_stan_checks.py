"""What is found about a Stan model without compiling it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pdt.errors import InputError
from pdt.models.stan.inference import Inference
from pdt.models.stan.model import StanModel
from pdt.models.stan.program import declarations, read_program

TABLE = pd.DataFrame({"g": list("abca"), "x": [0.5, 1, 2, 3], "y": [-1, 2, 3, np.nan]})
INPUTS = {"N": {"count": "rows"}, "y": {"column": "y"}}
PROGRAM = "data { int N; vector[N] y; } parameters { real mu; }"
POSTERIOR = {"mu": np.zeros(10)}


@pytest.fixture
def bind(tmp_path):
    def bind(program=PROGRAM, inputs=INPUTS, body="return inputs['extra']", generated=None):
        (tmp_path / "model.stan").write_text(program)
        (tmp_path / "predict.py").write_text(
            f"import numpy as np\ndef predict(posterior, inputs, rng):\n    {body}\n"
        )
        return StanModel.bind(
            tmp_path / "model.stan",
            inputs,
            predict=None if generated else "predict.py:predict",
            generated=generated,
            base=tmp_path,
            inference=Inference(),
            table=TABLE,
            hidden=("y",),
        )

    return bind


def test_declarations_are_read_through_comments_includes_and_nesting(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "shared.stan").write_text("cov_matrix[K] S; // } ;")
    (tmp_path / "models/m.stan").write_text(
        """functions { void f() { print("data { // "); } }
        /* data { int fake; }
        #include absent.stan */
        data{
          int<lower=1> N, K;
          array[N, 2] vector<lower=fmin(0, -1), upper=(K > 1 ? 2 : 3)>[dims(S)[1]] v;
          tuple(int, array[2] real) pair;
          #include ../shared.stan
        }
        transformed data { int M = N; }"""
    )

    found = declarations(read_program(tmp_path / "models/m.stan"), "data")

    assert list(found) == ["N", "K", "v", "pair", "S"]
    assert found["v"].sizes == ("N", "2", "dims(S)[1]")
    assert found["v"].bounds == {"lower": "fmin(0, -1)", "upper": "(K > 1 ? 2 : 3)"}
    assert found["S"].sizes == ("K", "K")


def test_every_mismatch_is_listed(bind):
    program = """data {
      int N; int K; real absent; array[N] int x; vector<lower=0>[N] y;
      array[N] int<upper=K> g; matrix[N, K + 1] X; real flat;
    } parameters { real mu; } model { mu ~ normal(nothing, 1); }"""
    inputs = INPUTS | {
        "K": {"value": 2},
        "x": {"column": "x"},
        "g": {"index": "g"},
        "X": {"columns": ["x", "x"]},
        "flat": {"column": "x"},
        "extra": {"value": 1},
        "typo": {"value": 1},
    }

    found = bind(program, inputs).mismatches(TABLE)

    expected = [
        "not in scope",
        "declares absent",
        "x: the program declares int",
        "y: the program declares lower=0",
        "g: the program declares upper=2",
        "X: the program declares size [N = 3, K + 1 = 3], but it has size [3, 2]",
        "flat: the program declares a single number",
        "typo: neither",
    ]
    assert len(found) == len(expected)
    assert all(part in line for part, line in zip(expected, found, strict=True))


@pytest.mark.parametrize("program", [PROGRAM.replace("N;", "N"), PROGRAM.replace("y; }", "y;")])
def test_a_broken_data_block_gives_only_the_syntax_error(bind, program):
    [error] = bind(program).mismatches(TABLE)

    assert "Syntax error" in error


def test_generated_quantities_are_checked_from_the_text(bind):
    program = PROGRAM.replace("real mu", "vector[N] z") + " generated quantities { real y_rep; }"

    [mismatch] = bind(program, generated="y_rep").data_mismatches(TABLE)

    assert "sized by the rows" in mismatch
    with pytest.raises(InputError, match="no generated quantity called 'yrep'"):
        bind(program, generated="yrep")


def test_the_placeholder_lies_within_the_declared_bounds(bind):
    program = PROGRAM.replace("vector", "vector<lower=0>") + " generated quantities { real r; }"

    assert bind(program, generated="r").placeholders == {"y": 2}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "line 3: ZeroDivisionError"),
        ("return inputs['y']", "line 3: KeyError.*never sees"),
        ("posterior['mu'] += 1", "line 3: .*read-only"),
        ("return np.zeros(inputs['N'])", r"line 2: .*\(4, 10\).*\(4,\)"),
        ("return np.zeros((10, inputs['N']))", "line 2: .*transpose"),
        ("pass", "line 2: .*None"),
    ],
)
def test_a_faulty_predict_is_reported_by_file_and_line(bind, body, message):
    with pytest.raises(InputError, match=rf"predict\.py, {message}"):
        bind(body=body).verify(POSTERIOR, TABLE)


def test_importing_the_models_loads_nothing_heavy():
    code = (
        "import sys, pdt.models.stan.model, pdt.models.python;"
        "print({'torch', 'cmdstanpy', 'rattler', 'arviz_stats', 'duckdb'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
