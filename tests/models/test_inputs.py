import datetime

import numpy as np
import pandas as pd
import pytest

from pdt.errors import InputError
from pdt.models.inputs import Inputs, named_columns
from pdt.tables.levels import UNKNOWN, find_levels, level_indices

TABLE = pd.DataFrame(
    {
        "item": list("CABCA"),
        "size": [3.0, 1, 2, 3, np.nan],
        "x": [0.0, 1, 2, 3, 5],
        "y": [1, 0, 2, 7, np.nan],
        "sold_out": ["no", "yes", "no", "no", None],
    }
)


@pytest.fixture
def bind(tmp_path):
    def bind(specs, function=None, **declared):
        (tmp_path / "f.py").write_text(f"import numpy as np\nf = lambda rows: {function}\n")
        hidden = ("y", "sold_out")
        return Inputs.bind(specs, table=TABLE, base=tmp_path, hidden=hidden, declared=declared)

    return bind


def as_lists(data):
    return {name: np.asarray(value).tolist() for name, value in data.items()}


def test_a_resample_keeps_the_indices_of_the_full_table(bind):
    specs = {
        "N": {"count": "rows"},
        "J": {"levels": "item"},
        "item": {"index": "item"},
        "size": {"column": "size", "per": "item"},
        "X": {"columns": ["x", "size"]},
        "scale": {"value": 1e-3},
        "y": {"column": "y"},
        "censored": {"column": "sold_out"},
    }

    data = bind(specs).for_fitting(TABLE.iloc[[0, 0, 1]])

    assert as_lists(data) == {
        "N": 3,
        "J": 3,
        "item": [3, 3, 1],
        "size": [1, 2, 3],
        "X": [[0, 3], [0, 3], [1, 1]],
        "scale": 0.001,
        "y": [1, 1, 0],
        "censored": [0, 0, 1],
    }
    assert named_columns(specs) == (("item", "size", "x", "y", "sold_out"), ("item",))
    assert bind(specs).columns_read() == ("item", "x", "size")
    assert set(specs) - set(bind(specs).for_predicting(TABLE[:2])(slice(2))) == {"y", "censored"}


def test_an_unusable_row_gets_a_reason_and_never_an_index(bind):
    inputs = bind({"item": {"index": "item"}, "k": {"column": "x"}}, k="int")
    rows = pd.DataFrame({"item": ["D", "A", "C", None, "A", "A"], "x": [1, 1, 1, 1, np.nan, 0.5]})

    assert inputs.statuses(rows).tolist() == [
        "unknown level of item",
        "ok",
        "ok",
        "missing item",
        "missing x",
        "input k is not a whole number",
    ]
    assert inputs.for_predicting(rows[1:3])(slice(2))["item"].tolist() == [1, 3]
    assert len(inputs.statuses(rows[:0])) == 0
    for convert in (inputs.for_predicting, inputs.for_fitting):
        with pytest.raises(InputError, match="unknown level"):
            convert(rows)


def test_numbers_have_the_type_that_the_program_declares(bind):
    inputs = bind({"k": {"column": "x"}, "r": {"column": "x"}}, k="int", r="real")

    for data in (inputs.for_fitting(TABLE), inputs.for_predicting(TABLE)(slice(2))):
        assert (data["k"].dtype, data["r"].dtype) == (np.int64, np.float64)


@pytest.mark.parametrize(
    ("trained", "scored", "expected"),
    [
        (["10", "9", "1"], [1, 9, 10], [1, 2, 3]),
        (["10", "9", "1"], [1.0, 9.0, 2.0], [1, 2, UNKNOWN]),
        ([10, 9, 1], ["1", "9.0", "010"], [1, 2, UNKNOWN]),
        (["1.0", "2.0"], [2, 1], [2, 1]),
        (["007", "7", "8"], ["7", "007", "07"], [2, 1, UNKNOWN]),
        (["1.1"], ["1.10"], [UNKNOWN]),
        (["TRUE", "FALSE"], [True, False], [2, 1]),
        (["2024-01-02"], [datetime.date(2024, 1, 2)], [1]),
        (["2024-01-02"], [pd.Timestamp("2024-01-02")], [1]),
        (["a", "b"], pd.Categorical(["b", "a"], ["z", "b", "a"]), [2, 1]),
        ([str(2**60), str(2**60 + 1)], pd.array([2**60 + 1, None], "int64[pyarrow]"), [2, -1]),
    ],
)
def test_levels_match_by_their_text(trained, scored, expected):
    assert level_indices(pd.Series(scored), find_levels(pd.Series(trained))).tolist() == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"colum": "x"}, "is not one of"),
        ({"count": "x"}, "is not one of"),
        ({"columns": "x"}, "is not one of"),
        ({"index": "item", "per": "x"}, "is not one of"),
        ("x", "is not one of"),
        ({"column": "z"}, "no column 'z'"),
        ({"column": "item"}, "must hold numbers"),
        ({"column": "x", "per": "item"}, "both 1.0 and 5.0 where item is 'A'"),
        ({"column": "y", "per": "item"}, "all outcomes"),
        ({"value": [[1], [1, 2]]}, "rectangular"),
        ({"value": None}, "not a number"),
        ({"python": "f.py"}, "file.py:name"),
        ({"python": "f.py:g"}, "nothing called 'g'"),
    ],
)
def test_each_faulty_input_is_named(bind, spec, message):
    with pytest.raises(InputError, match=rf"model\.inputs\.u: .*{message}.*\nmodel\.inputs\.v: "):
        bind({"u": spec, "v": spec})


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("rows['x'] ** 2", [1, 4]),
        ("rows[['x']].assign(a=rows['item'] == 'A')", [[1, 1], [2, 0]]),
        ("np.arange(5)", [0, 1, 2, 3, 4]),
        ("len(rows)", 2),
        ("np.log1p(rows['y'])", None),
        ("(rows['sold_out'] == 'yes').sum()", None),
        ("rows.select_dtypes('number').sum(axis=1)", None),
    ],
)
def test_a_function_serves_blocks_unless_it_reads_what_is_hidden(bind, function, expected):
    inputs = bind({"u": {"python": "f.py:f"}}, function)

    assert as_lists(inputs.for_predicting(TABLE)(slice(1, 3))).get("u") == expected
    assert "u" in inputs.for_fitting(TABLE[:4])


@pytest.mark.parametrize(
    "function",
    [
        "rows['x'] - rows['x'].mean()",
        "rows['x'].shift()",
        "rows['x'].max()",
        "rows['item'].factorize()[0]",
        "rows.index",
        "np.random.default_rng().normal(size=len(rows))",
    ],
)
def test_a_function_that_depends_on_other_rows_is_refused(bind, function):
    with pytest.raises(InputError, match=r"f\.py, line 2: .*other rows"):
        bind({"u": {"python": "f.py:f"}}, function)
