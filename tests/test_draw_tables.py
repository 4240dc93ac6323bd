"""Each layout of a table of draws reads alike from every file format and frame library."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pdt
from pdt.errors import InputError
from pdt.forecasts.draws import as_draws
from pdt.models.stored import StoredDraws

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.random.default_rng(0).normal(50, 5, size=(48, 100)).round(4)
ROWS = pd.MultiIndex.from_product(
    [[f"{place:02}" for place in range(1, 13)], [1, 2, 3, 4]], names=["location", "horizon"]
)
IDS = pd.Index(np.arange(48) * 7 + 1000, name="id")


def long(counter="output_type_id", numbers=range(100)):
    frame = pd.DataFrame(VALUES, ROWS, pd.Index(numbers, name=counter))
    return frame.stack().rename("value").reset_index()


def matrix(name="iter_{}"):
    return pd.DataFrame(VALUES, IDS, [name.format(draw) for draw in range(1, 101)]).reset_index()


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
}
FRAMES = {
    "pandas": lambda frame: frame,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


@pytest.fixture(params=[*WRITERS, *FRAMES])
def read(request, tmp_path):
    def read(frame, draw_axis=None):
        if request.param in FRAMES:
            return as_draws(FRAMES[request.param](frame), draw_axis)
        WRITERS[request.param](frame, path := tmp_path / f"draws.{request.param}")
        return pdt.read_draws(path, draw_axis=draw_axis)

    return read


def assert_draws(draws, labels):
    np.testing.assert_array_equal(draws.values, VALUES)
    assert (draws.labels.names, draws.labels.tolist()) == (labels.names, labels.tolist())


def test_a_long_table(read):
    assert_draws(read(long()), ROWS)


def test_a_hub_s_samples_are_read_without_its_summaries_of_them(read):
    samples = long().assign(output_type="sample", output_type_id=[f"s{i:04}" for i in range(4800)])
    medians = samples[::100].assign(output_type="quantile", output_type_id="0.5")

    assert_draws(read(pd.concat([medians, samples], ignore_index=True)), ROWS)


@pytest.mark.parametrize("counter", ["sample", "Sample ID", ".draw", "sim", "member"])
@pytest.mark.parametrize("is_apart", [False, True])
def test_rows_may_share_the_numbers_of_their_draws_or_not(counter, is_apart):
    frame = long(counter).astype({"location": int})
    frame[counter] += is_apart * 100 * frame["location"]

    draws = as_draws(frame.assign(mean=frame["value"] + 0.5))

    np.testing.assert_array_equal(draws.values, VALUES)
    assert draws.labels.names == ROWS.names


def test_a_numeric_id_beside_numbered_draws_is_a_label(read):
    assert_draws(read(matrix(), draw_axis=1), IDS)


@pytest.mark.parametrize("name", ["{}", "V{}", "y.{}", "draws[{}]", "y[{}]", "p{}"])
def test_draws_may_be_numbered_in_any_style(name):
    assert_draws(as_draws(matrix(name), 1), IDS)
    with pytest.raises(InputError, match="draw_axis"):
        as_draws(matrix(name))


def test_outcomes_from_the_frame_of_the_draws_follow_its_index():
    frame = matrix().assign(lag_1=0.5, lag_2=1.5).sample(frac=0.5, random_state=0)

    draws = as_draws(frame, 1)

    assert draws.labels.names == ["id", "lag_1", "lag_2"]
    assert draws.align(frame["id"].sort_index(), "y").tolist() == frame["id"].tolist()


@pytest.mark.parametrize("name", ["y[{}]", "y.{}"])
def test_a_column_for_each_row(read, name):
    frame = pd.DataFrame(VALUES.T, columns=[name.format(row) for row in range(1, 49)])

    draws = read(frame.assign(lp__=-1.5, draw=range(100)))

    np.testing.assert_array_equal(draws.values, VALUES)
    assert draws.labels is None


def test_a_counter_beside_a_column_for_each_row_is_no_row(read):
    frame = pd.DataFrame(VALUES.T, columns=[f"shop {row}" for row in IDS])

    assert_draws(read(frame.assign(iteration=range(100)), draw_axis=0), frame.columns)
    with pytest.raises(InputError, match="'n' counts the lines"):
        read(frame.assign(n=range(100)), draw_axis=0)


LEVELS = np.linspace(0.005, 0.995, 100).round(3)
QUANTILES = np.quantile(VALUES, [0.1, 0.5, 0.9], axis=1).T


@pytest.mark.parametrize(
    "frame",
    [
        long(numbers=LEVELS),
        long(numbers=LEVELS).assign(output_type="quantile"),
        long("quantile", LEVELS),
        pd.DataFrame(QUANTILES, IDS, ["0.1", "0.5", "0.9"]).reset_index(),
    ],
    ids=["levels", "hub", "named", "wide"],
)
def test_quantiles_are_not_taken_for_draws(read, frame):
    with pytest.raises(InputError, match=r"quantile.*not draws"):
        read(frame, draw_axis=1)


@pytest.mark.parametrize(
    "names", [[0.1, 0.5, 0.9], [10, 50, 90], ["q1", "q2", "q3"], ["10%", "50%", "90%"]]
)
@pytest.mark.parametrize("draw_axis", [0, 1])
def test_quantiles_are_known_in_any_spelling(names, draw_axis):
    frame = pd.DataFrame(QUANTILES, columns=names)

    with pytest.raises(InputError, match="quantiles, not draws"):
        as_draws(frame if draw_axis else frame.T, draw_axis)


def test_columns_that_are_not_plainly_draws_are_named():
    with pytest.raises(InputError, match="'mean', 'sd'"):
        as_draws(pd.DataFrame({"id": IDS, "mean": 1.0, "sd": 2.0}), 1)
    with pytest.raises(InputError, match="choices are: iter, mu"):
        as_draws(matrix().merge(matrix("mu_{}")), 1)
    with pytest.raises(InputError, match="'iter_7' holds '#N/V'"):
        as_draws(matrix().assign(iter_7=["1"] * 47 + ["#N/V"]), 1)
    assert_draws(pdt.read_draws(matrix().merge(matrix("mu_{}")), "mu", draw_axis=1), IDS)


def test_a_matrix_with_no_header_does_not_lose_its_first_line(tmp_path):
    np.savetxt(tmp_path / "y.csv", VALUES, delimiter=",")

    with pytest.raises(InputError, match="add a header"):
        pdt.read_draws(tmp_path / "y.csv", draw_axis=1)


@pytest.mark.parametrize("frame", [long(), matrix(), matrix("{}").set_index("id")])
def test_the_row_names_that_pandas_writes_are_no_draws(tmp_path, frame):
    frame.to_csv(tmp_path / "y.csv")

    draws = pdt.read_draws(tmp_path / "y.csv", draw_axis=1)

    assert_draws(draws, ROWS if "value" in frame else IDS)


@pytest.mark.parametrize(
    "kind", [pl.List(pl.Float64), pl.Array(pl.Float64, 100), pl.List(pl.Decimal(12, 4))]
)
def test_a_polars_list_column_beside_a_categorical_id(tmp_path, kind):
    names = pd.Index([f"r{row}" for row in IDS], name="id")
    frame = pl.DataFrame({"id": list(names), "y": VALUES.tolist()})
    frame = frame.cast({"id": pl.Categorical, "y": kind})
    frame.write_ipc(tmp_path / "y.arrow")
    frame.write_parquet(tmp_path / "y.parquet")
    sources = [tmp_path / "y.arrow", tmp_path / "y.parquet", frame, frame.to_pandas()]

    for draws in map(pdt.read_draws, sources):
        np.testing.assert_allclose(draws.values, VALUES, rtol=1e-15)
        assert draws.labels.tolist() == names.tolist()


def test_rows_to_score_may_hold_lists_of_decimals():
    rows = pa.table({"y": [[Decimal("1.5"), None], [Decimal("2"), Decimal("3")]]}).to_pandas()

    [draws] = StoredDraws("y").predict({}, rows, 0)

    np.testing.assert_array_equal(draws, [[1.5, np.nan], [2, 3]])


def test_a_stray_line_of_a_long_table_is_no_row():
    frame = long()
    frame.loc[7, "location"] = "O1"

    with pytest.raises(InputError, match=r"only one line has.*'O1'"):
        as_draws(frame)


def test_separators_that_end_every_line_add_no_label(tmp_path):
    (tmp_path / "y.csv").write_text(long().to_csv(index=False).replace("\n", ",\n"))

    assert_draws(pdt.read_draws(tmp_path / "y.csv"), ROWS)


@pytest.mark.parametrize("draw_axis", [0, 1])
def test_chains_may_be_stacked_with_their_numbers_repeated(draw_axis):
    chain = pd.DataFrame(VALUES if draw_axis else VALUES.T)

    draws = as_draws(pd.concat([chain, chain], axis=draw_axis), draw_axis)

    np.testing.assert_array_equal(draws.values, np.hstack([VALUES, VALUES]))


@pytest.mark.parametrize(
    "labels",
    [ROWS, IDS, pd.Index([f"A.{row}" for row in IDS]), pd.Index(["box[S]", *map(str, IDS[1:])])],
)
def test_a_matrix_s_columns_stay_its_labels(labels):
    frame = pd.DataFrame(VALUES.T, pd.RangeIndex(100, name="draw"), labels)

    assert_draws(as_draws(frame, 0), labels)


def test_polars_default_column_names_are_positions():
    assert as_draws(pl.DataFrame(VALUES.T), 0).labels is None


def test_a_series_indexed_by_draw_is_a_long_table():
    assert_draws(as_draws(pd.DataFrame(VALUES, IDS).rename_axis(columns="draw").stack()), IDS)
