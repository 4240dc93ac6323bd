import contextlib
import datetime
import gzip
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import feather, parquet

from pdt.errors import InputError
from pdt.tables.cells import flags, numbers, refuse_totals, times
from pdt.tables.csv_files import read_csv
from pdt.tables.files import read_table
from pdt.tables.frames import as_frame, is_frame


@pytest.fixture
def read(tmp_path):
    def read(text, name="rows.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / name, **options)

    return read


def column(*values):
    return pd.DataFrame({"c": values})


def test_text_columns_stay_as_typed_and_others_become_numbers(read):
    rows = read("id,county,x,n\n007,NA,NA,1\n7,b, 2.5,2\n", text_columns=["id", "county"])

    assert rows["id"].tolist() == ["007", "7"]
    assert rows["county"].tolist() == ["NA", "b"]
    np.testing.assert_array_equal(rows["x"], [np.nan, 2.5])
    assert rows["n"].dtype == np.int64


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n1,5;2\n+3;4\n",
        "a\tb\n1.5\t2\n3e0\t4",
        '\ufeff A ,B\r\n"1,5",2\r\n,\r\n3,4\r\n , \r\n\r\n',
        "a,b\r\n1.5,2\n  \n3,4\r",
        "Sales, May\n\nExported by: Ann\na;b\n1,5;2,0\n3,0;4,0\n",
        "Sales,\n,\na,b\n1.5,2\n3,4\n",
        'The 5" range\n"a","b"\n1.5,2\n3,4\n',
        "sep=;\na;b\n1.5;2\n3;4\n",
    ],
)
def test_spreadsheet_dialects_give_the_same_table(read, text):
    assert read(text, columns=["a", "b"]).to_dict("list") == {"a": [1.5, 3], "b": [2, 4]}


def test_a_lone_column_may_have_a_title_and_decimal_commas(read):
    assert read("Sales\n\ny\n1,5\n\n2\n", columns=["y"])["y"].tolist() == [1.5, 2]


def test_a_comma_that_could_mark_thousands_is_not_guessed(read):
    rows = read("a;b\n1,234;1,234\n12;0,5\n")

    assert rows["b"].tolist() == [1.234, 0.5]
    with pytest.raises(InputError, match=r"'a'.*'1,234'.*thousands"):
        numbers(rows, "a")


def test_one_named_column_shows_the_decimal_mark_of_the_others(read):
    assert read("a;b\n1,234;0,5\n", columns=["a", "b"])["a"].tolist() == [1.234]
    with pytest.raises(InputError, match=r"'1\.234'.*'a'.*thousands"):
        read("a;b\n1.234;0,5\n12;1\n", columns=["a", "b"])


def test_names_stay_as_typed_and_an_exact_match_comes_first(read):
    rows = read('s,S,"Unit\nprice",\n1,2,3,\n', columns=["S", "unit_price"])

    assert rows.iloc[0, :3].to_dict() == {"s": 1, "S": 2, "unit_price": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,a\n1,2,3\n", "more than one column called 'a'"),
        ("A,b,a_\n1,2,3\n", "could be column 'A' or 'a_'"),
        ("1,2\na,b\n3,4\n", "line 1 could be a row of data"),
        ("a,b\n1,2\na,b,c\n1,2,3\n4,5,6\n", "Line: 3"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Line: 4"),
        ("Title\n\na,b\n1,2\n3", "Line: 5"),
        ("Title\nA,x\n1,2\n", "no column 'b'; its columns are A, x"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a,b" + ",c" * 20_000 + "\n", "20,002 columns, over the limit"),
        ("a,b\n1," + "2" * 2_000_000, "line over the limit"),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_an_unclear_or_oversized_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, columns=["a", "b"])


def test_a_compressed_file_must_be_whole(read):
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 1000)

    assert len(read(packed, name="rows.CSV.GZ")) == 1000
    with pytest.raises(InputError, match=r"rows\.csv\.gz"):
        read(packed[:-8], name="rows.csv.gz")


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n1,2,3\n4,5,6\n7,8",
        "a,b\n1,2\n3,4,5\n6,7\n",
        "a,b\n1,2,3\n4,5,6\n",
        "a,b,c\n1,2\n4,5\n",
        'a,b\n1,2\n3,"4\n6,7\n',
        'a,b\n1,"x"\n3,"4',
        'a,b\n1,2\n3,"4\n6,"7\n8,9\n',
        "a,b\n" + "1,2\n" * 50_000 + "3",
        "a,b\né,1\n".encode("latin1"),
        "",
    ],
    ids=lambda text: repr(text[:24]),
)
def test_a_malformed_csv_is_refused(read, text):
    with pytest.raises(InputError, match=r"rows\.csv"):
        read(text)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.sampled_from(["x", ",", "x,y\n", '"', '"p,\nq"', " ", "\n"]), max_size=8))
def test_a_file_is_refused_or_keeps_all_that_it_holds(tmp_path_factory, parts):
    path, text = tmp_path_factory.getbasetemp() / "any.csv", "".join(parts)
    path.write_text("a,b\n" + text)

    try:
        rows = pa.concat_tables(read_csv(path)).to_pylist()
    except InputError:
        return

    assert re.findall("[pqxy]", str(rows)) == re.findall("[pqxy]", text)


@pytest.mark.parametrize("total", ["Total;-;14,0", ";;14", "Summe;8;14,001"])
def test_a_row_of_totals_is_refused(read, total):
    rows = "id;n;y\n" + "".join(f"s{i};1;1,75\n" for i in range(8))

    with pytest.raises(InputError, match=r"row of totals.*'y'"):
        read(rows + total, columns=["id", "y"], text_columns=["id"])


@pytest.mark.parametrize("values", [[0] * 9, [1, 0, 1, 0, 2], [1, -1] * 4 + [1, 1], [1] * 8 + [9]])
def test_a_last_row_that_is_large_or_a_sum_by_chance_is_data(read, values):
    assert read("y\n" + "\n".join(map(str, values)), columns=["y"])["y"].tolist() == values


def test_a_cut_line_is_named(read):
    with pytest.raises(InputError, match="Line: 4"):
        read("a,b,c\n1,2,3\n4,5,6\n7,8")


def test_no_line_is_taken_for_a_comment_and_late_quotes_count(read):
    rows = read("a,b\n#1,2\n" + "'x,2\n" * 50_000 + '"y,""z""",3\n')

    assert len(rows) == 50_002
    assert rows["a"].iloc[[0, 1, -1]].tolist() == ["#1", "'x", 'y,"z"']


def test_a_path_is_never_a_pattern(read):
    read("a,b\n9,9\n", name="it's 1x.csv")

    assert read("a,b\n1,2\n", name="it's [1]*.csv")["a"].tolist() == [1]


def test_a_missing_column_is_named_beside_those_that_exist(read):
    with pytest.raises(InputError, match=r"rows\.csv has no column 'y'; its columns are a, b"):
        read("a,b\n1,2\n", columns=["a", "y"])


@pytest.mark.parametrize("name", ["rows.parquet", "rows.arrow", "rows.xlsx"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name):
    with pytest.raises(InputError, match=name):
        read("a,b\n1,2\n", name=name)


@pytest.mark.parametrize(
    ("name", "write"), [("t.parquet", parquet.write_table), ("t.arrow", feather.write_feather)]
)
def test_typed_columns_can_be_written_back_unchanged(tmp_path, name, write):
    table = pa.table(
        {
            "id": pa.array([2**60 + 1, None]),
            "small": pa.array([1, 2], pa.int16()),
            "day": pa.array([datetime.date(2024, 1, 2), None]),
            "flag": pa.array([True, None]),
        }
    )
    write(table, tmp_path / name)

    rows = read_table(tmp_path / name)

    assert pa.Table.from_pandas(rows).equals(table)
    assert flags(rows, "flag").tolist() == [True, False]
    np.testing.assert_array_equal(numbers(rows, "flag"), [1, np.nan])
    np.testing.assert_array_equal(times(rows, "day"), np.array(["2024-01-02", "NaT"], "M8[D]"))


def test_numbers_name_the_first_text():
    with pytest.raises(InputError, match="'c' must hold numbers, but holds 'Low'"):
        numbers(column("1,5", "NA", "Low", "high"), "c")


def test_flags_take_the_usual_spellings():
    assert flags(column("TRUE", "no", " 1", None, "0"), "c").tolist() == [1, 0, 1, 0, 0]
    assert flags(column(1.0, 0.0, np.nan), "c").tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="'2'"):
        flags(column(1, 2), "c")


@pytest.mark.parametrize(
    "spelled",
    [
        ("2024-02-01", "2024-02-13"),
        ("2024/02/01", "2024/2/13"),
        ("01.02.2024", "13.02.2024"),
        ("2/1/24", "2/13/24"),
        ("01 02 2024", "13 02 2024"),
        ("Thu 01/02/2024", "Tue 13/02/2024"),
        ("1 Feb 2024", "February 13, 2024"),
        ("2024-02-01T01:00+01:00", "2024-02-13 00:00Z"),
    ],
)
def test_times_take_the_usual_spellings(spelled):
    expected = np.array(["2024-02-01", "2024-02-13", "NaT"], "M8[D]")

    np.testing.assert_array_equal(times(column(*spelled, None), "c"), expected)


def test_a_date_with_points_has_its_day_first():
    assert times(column("01.02.2024"), "c")[0] == np.datetime64("2024-02-01")


def test_numbered_times_sort_as_numbers():
    assert times(column("10", "9"), "c").tolist() == [10.0, 9.0]


@pytest.mark.parametrize(
    ("spelled", "cause"),
    [
        (("01/02/2024", "03/02/2024"), "day and month"),
        (("13/02/2024", "02/14/2024"), "day and month"),
        (("01 02 2024", "03 02 2024"), "day and month"),
        (("2024-02-01", "45322"), "'45322'.*serial number"),
        (("2024-02-01", "March"), "'March'"),
        (("2024-02-01", "2024-02-31"), "'2024-02-31'"),
    ],
)
def test_unclear_times_are_refused(spelled, cause):
    with pytest.raises(InputError, match=cause):
        times(column(*spelled), "c")


@pytest.mark.parametrize(
    ("suffix", "codec"), [("csv.bz2", "bz2"), ("tsv.zst", "zstd"), ("txt.gz", "gzip")]
)
def test_each_compression_is_read_whole_or_refused(read, tmp_path, suffix, codec):
    with pa.output_stream(tmp_path / "packed", compression=codec) as file:
        file.write(b"a,b\n" + b"1,2\n" * 1000)
    packed = (tmp_path / "packed").read_bytes()

    assert len(read(packed, name=f"rows.{suffix}")) == 1000
    with pytest.raises(InputError, match=suffix):
        read(packed[:-8], name=f"rows.{suffix}")


@pytest.mark.parametrize("name", ["t.parquet.gzip", "t.parq", "t.feather"])
def test_an_id_that_pandas_stored_as_a_range_is_a_column(tmp_path, name):
    table = pa.table(pd.DataFrame({"y": [0.5, 1.5]}, pd.RangeIndex(10, 14, 2, name="id")))
    (feather.write_feather if "feather" in name else parquet.write_table)(table, tmp_path / name)

    assert read_table(tmp_path / name, columns=["id"])["id"].tolist() == [10, 12]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("id,y,price,promo\na,900,4.5,\nb,1,200,4.5,\nc,800,4.5,1\n", 3),
        ("id,y,price,promo\nb,1,200,4.5,\na,900,4.5,\n", 2),
        ("id,y,price,promo\nb,1,200,4.5,\n", 2),
        ('id,y,price,promo\na,900,4.5,1\nb,1,200,4.5,""', 3),
        ("id,y,price,promo,\na,900,4.5,1,\nb,1,200,4.5,,\n", 3),
        ("id,y,price,promo\n" + "a,900,4.5,1,\n" * 200 + "b,1,200,4.5,,\n", 202),
    ],
    ids=range(6),
)
def test_a_surplus_empty_cell_is_refused_by_line(read, text, line):
    with pytest.raises(InputError, match=f"Line: {line}"):
        read(text)


@pytest.mark.parametrize("header", ["a;b", "a;b;"])
def test_every_line_may_end_in_a_separator(read, header):
    rows = read(header + "\n1;2;\n;;\n3;;\n", columns=["a", "b"])

    np.testing.assert_array_equal(rows[["a", "b"]], [[1, 2], [3, np.nan]])


def test_a_cell_after_the_separator_that_ends_all_other_lines_is_refused(read):
    with pytest.raises(InputError, match="'200', '5'"):
        read("a,b\n" + "1,2,\n" * 200 + "1,200,5\n")


@pytest.mark.parametrize("pad", ["", " ", "  ", "     "])
def test_spaces_around_a_quoted_cell_make_no_difference(read, pad):
    rows = read('_"a",_"b, c"_\n_"x,  ""y"""_,_"1"\n5" nail,_"2"_\n'.replace("_", pad))

    assert rows.to_dict("list") == {"a": ['x,  "y"', '5" nail'], "b, c": [1, 2]}


POLARS = pl.DataFrame(
    {"id": ["b", None], "kind": ["u", "v"], "name": ["x", "y"], "n": [1, None]},
    schema_overrides={"id": pl.Categorical, "kind": pl.Enum(["v", "u"])},
)


class Stream:
    def __arrow_c_stream__(self, requested_schema=None):
        return POLARS.__arrow_c_stream__()


@pytest.mark.parametrize(
    "make",
    [
        lambda path: POLARS,
        lambda path: POLARS.lazy(),
        lambda path: pa.table(POLARS),
        lambda path: pa.table(POLARS).to_reader(),
        lambda path: POLARS.to_arrow().to_batches()[0],
        lambda path: duckdb.connect().from_arrow(POLARS.to_arrow()),
        lambda path: Stream(),
        lambda path: POLARS.write_ipc(path) or read_table(path),
    ],
)
def test_frames_of_every_library_read_alike(tmp_path, make):
    frame = as_frame(make(tmp_path / "t.arrow"), "rows")

    assert frame.astype(object).fillna("-").to_numpy().tolist() == [
        ["b", "u", "x", 1],
        ["-", "v", "y", "-"],
    ]


@pytest.mark.parametrize("values", [POLARS["n"], pa.chunked_array([[1]]), pd.Series([1]), "t.csv"])
def test_a_column_or_a_path_is_no_frame(values):
    assert not is_frame(values)
    with pytest.raises(InputError, match="rows must be a data frame"):
        as_frame(values, "rows")


@pytest.mark.parametrize(
    ("spelled", "expected"),
    [
        ("2024-01-02 10:00:00 UTC", "2024-01-02T10:00"),
        ("2024/01/02 10:00 PM", "2024-01-02T22:00"),
        ("Tue 2024.01.02", "2024-01-02"),
        ("10:00 01/02/2024", "2024-02-01T10:00"),
        ("01/02/2024, 10:00:05.5", "2024-02-01T10:00:05.5"),
        ("10:00 2024-01-02", "2024-01-02T10:00"),
        ("Jan 2 2024 10:00", "2024-01-02T10:00"),
    ],
)
def test_a_day_first_date_swaps_nothing_beside_it(spelled, expected):
    found = times(column("13/01/2024", spelled), "c")

    assert list(found) == [np.datetime64("2024-01-13"), np.datetime64(expected)]


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"])
@pytest.mark.parametrize("step", ["D", "W"])
def test_even_steps_place_a_two_digit_year(spelling, step):
    days = pd.date_range("2024-01-13", periods=30, freq=step)

    np.testing.assert_array_equal(times(column(*days.strftime(spelling)), "c"), days)


@pytest.mark.parametrize(
    ("spelled", "cause"),
    [
        (("24-01-13",), "first or last"),
        (("24-01-13", "24-01-14", "24-01-15"), "first or last"),
        (("13/01/24", "02/03/24", "17/03/24"), "first or last"),
        (("13/01/2024", "10:00 01/13/2024"), "both orders"),
        (("2024-01-02 10:00+02:00", "2024-01-02 11:00"), "give every time its zone"),
        (("13/01/2024 10:00 EST",), "EST"),
        (("13/01/2024", "02/01"), "'02/01'"),
    ],
)
def test_an_unclear_year_or_zone_is_refused(spelled, cause):
    with pytest.raises(InputError, match=cause):
        times(column(*spelled), "c")


@pytest.mark.parametrize("zone", ["+02:00", " +0200", " GMT+2"])
def test_an_offset_is_ahead_of_utc(zone):
    assert times(column("13/01/2024 10:00" + zone), "c")[0] == np.datetime64("2024-01-13T08:00")


@pytest.mark.parametrize(("first", "is_total"), [("0", True), ("5000", False)])
def test_totals_are_found_from_the_last_chunk_of_a_file(first, is_total):
    chunks = [pa.table({"x": [first] + ["1"] * 2999}), pa.table({"x": ["1", "3000"]})]

    with pytest.raises(InputError, match="totals") if is_total else contextlib.nullcontext():
        refuse_totals(chunks[-1], ["x"], "rows.csv", lambda: chunks)
