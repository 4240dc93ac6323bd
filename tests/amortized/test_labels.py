"""Frames of any library are matched by their column names and row labels."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pdt import amortized
from pdt.amortized.job import SimulatorJob
from pdt.amortized.run import PolicyRun
from pdt.amortized.simulations import Simulations
from pdt.tables.columns import Columns

LIBRARIES = {
    "pyarrow": pa.table,
    "polars": lambda frame: pytest.importorskip("polars").from_pandas(frame),
    "columns": lambda frame: frame.to_dict("list"),
    "rows": lambda frame: frame.to_dict("records"),
}


def first(theta):
    return theta[:, 0]


@pytest.fixture(scope="module")
def frames(conjugate):
    theta, x = conjugate.simulate(60, dimensions=2)
    return pd.DataFrame(theta, columns=["p", "q"]), pd.DataFrame(x, columns=["a", "b"])


@pytest.fixture(scope="module")
def named(frames, conjugate):
    theta, x = map(pa.table, frames)
    return amortized.fit(theta, x, conjugate.squared, conjugate.actions, target=first)


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_columns_are_matched_by_name(convert, named, frames):
    theta, x = frames
    swapped = convert(x[["b", "a"]].assign(id="text"))
    tested = named.tested_on(convert(theta[["q", "p"]]), swapped, target=first)

    pd.testing.assert_frame_equal(named.explain(swapped), named.explain(x.to_numpy()))
    assert np.array_equal(tested.trial.theta, theta[["p"]])
    assert np.array_equal(tested.trial.x, x)
    with pytest.raises(ValueError, match="no column 'b'"):
        named.decide(convert(x[["a"]]))


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_a_run_decides_any_frame_and_marks_drift(library, named):
    run = PolicyRun(Columns(("id",), "", numeric=("a", "b")), named)
    rows = pd.DataFrame({"b": [0, 0, None], "a": [0.5, 1e6, 0], "id": ["007", "8", "9"]})
    decided = run.decide(LIBRARIES[library](rows))

    assert decided["id"].tolist() == ["007", "8", "9"]
    assert decided["decision"][0] == pytest.approx(named.decide([[0.5, 0]])[0], abs=1e-5)
    assert decided["drifted"].tolist() == [False, True, False]


def test_rows_are_matched_by_label(named, frames):
    theta, x = (frame.rename(index="run {}".format) for frame in frames)
    status = pd.Series(["stiff", *["ok"] * 59], index=x.index)
    found = Simulations.of(theta[::-1], x, status[::-1])
    explained = named.explain(x)

    assert np.array_equal(found.theta, theta)
    assert found.status[0] == "stiff"
    for action in (explained[::-1], explained["decision"][::-1]):
        assert named.expected_cost(x, action) == pytest.approx(explained["expected_cost"].values)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("abc", "abd"), ("aab", "aba"), ([2, 1, 0], [0, 1, 2])]
)
def test_an_ambiguous_match_of_rows_is_refused(ours, theirs):
    with pytest.raises(ValueError, match="different row labels"):
        Simulations.of(*(pd.Series([1, 2, 3], list(index)) for index in (ours, theirs)))


def test_a_simulator_may_name_its_summaries_in_any_order():
    def prior(n, rng):
        return {"p": rng.random(n), "q": rng.random(n)}

    def simulator(theta, rng):
        p, q = theta
        return {"a": p, "b": q} if p > 0.5 else pd.Series({"b": q, "a": p})

    found = amortized.simulate(prior, simulator, 20, chunk_size=10, vectorised=False)
    columns = Columns((), "", numeric=("b", "a"))
    job = SimulatorJob(("p", "q"), columns, None, None, None, "default", 0)
    table = job.to_table(found)

    assert (table["a"], table["b"]) == (table["p"], table["q"])
    with pytest.raises(ValueError, match="in the prior's order"):
        replace(job, parameters=("q", "p")).to_table(found)
    with pytest.raises(ValueError, match="should have"):
        replace(job, columns=replace(columns, numeric=("b", "c"))).to_table(found)


@pytest.mark.parametrize("values", [range(10**10), range(10**30), itertools.count()])
def test_endless_choices_are_refused_at_once(values):
    with pytest.raises(ValueError, match="limit of 1,000"):
        amortized.Choices(values)


def test_what_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="list of numbers, or of names"):
        amortized.Choices({"wait": 0, "treat": 5})
    with pytest.raises(ValueError, match="vectorised must be"):
        amortized.simulate(None, None, 5, vectorised="false")
