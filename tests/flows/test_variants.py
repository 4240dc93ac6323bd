"""Each way in for a table or a config gives the clean result however the file was saved."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pdt import amortized
from pdt.decisions.summary import summarise
from pdt.errors import InputError
from pdt.pipeline.items import with_items
from pdt.pipeline.job import GROUP
from pdt.pipeline.rows import divide
from pdt.storage.location import Location
from pdt.tables.cells import numbers
from pdt.tables.files import read_table, to_frame
from pdt.tables.folders import read_rows
from pdt.tables.joining import match_rows
from pdt.tables.levels import UNKNOWN, find_levels, level_indices, level_names
from pdt.tables.pieces import CHUNK_ROWS, copy_csv, read_piece
from pdt.tables.shards import find_files
from pdt_flows.binding import bind
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.simulator_config import SimulatorConfig

DAYS = pd.date_range("2024-01-25", periods=20).repeat(2)
CLEAN = pd.DataFrame(
    {
        "day": DAYS.strftime("%Y-%m-%d"),
        "shop_id": ["007", "NA"] * 20,
        "x": np.linspace(1.001, 9.999, 40).round(3),
        "y": np.arange(40) / 4,
        "split": ["train"] * 36 + ["test"] * 4,
    }
)
CONFIG = """\
data: {path: table.csv, id: [day, shop_id], outcome: y, split: split}
model: {python: model.py:Line}
loss: {name: imbalanced, under: x, over: 1}
resampling: {scheme: time, column: day, count: 2}
"""
NAMES = ["day", "shop_id", "x", "y"]


def saved(table=CLEAN, **options):
    return table.to_csv(index=False, **options)


VARIANTS = {
    "clean": saved(),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "tabs": saved(sep="\t"),
    "Windows": "\ufeff" + saved(lineterminator="\r\n"),
    "mixed line ends": saved().replace("\n", "\r\n", 5),
    "title": "Sales by day, shop\n\n" + saved(sep=";", decimal=","),
    "title in cells": "Sales,,,,\nday,2024-03-01,,,\n,,,,\n" + saved(),
    "empty rows": saved().replace("train\n", "train\n,,,,\n\n \n", 3),
    "spaces": saved().replace(",", ", "),
    "header in words": saved(header=["Day", "Shop ID", "X ", " Y", "SPLIT"]),
    "split in capitals": saved().replace("train", " Train"),
    "reordered": saved(CLEAN.iloc[:, ::-1]),
    **{
        spelling: saved(CLEAN.assign(day=DAYS.strftime(spelling)))
        for spelling in ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]
    },
}


@pytest.fixture(params=VARIANTS)
def variant(request, job):
    path = job.folder / "table.csv"
    path.write_bytes(VARIANTS[request.param].encode())
    return Location.of(path)


def assert_clean(rows):
    assert level_names(rows["day"]).tolist() == CLEAN["day"].tolist()
    assert rows["shop_id"].tolist() == CLEAN["shop_id"].tolist()
    for name in ("x", "y"):
        np.testing.assert_array_equal(numbers(rows, name), CLEAN[name])


def test_a_training_table(variant, job):
    job.config.write_text(CONFIG)

    bound, table = bind(read_config(Config, job.config))
    training, _, _ = divide(table, bound)

    assert_clean(table)
    assert training[GROUP].tolist() == np.arange(18).repeat(2).tolist()


@pytest.mark.parametrize("is_large", [False, True])
def test_rows_to_score(variant, is_large):
    [piece] = find_files(variant)
    if is_large:
        copy_csv(piece, variant.parent / "copy.parquet", NAMES)
        piece = replace(piece, copy=variant.parent / "copy.parquet")

    [chunk] = read_piece(piece, NAMES, ["x", "y"], everything=False)

    assert_clean(to_frame(chunk))


def test_outcomes(variant):
    outcomes = to_frame(read_rows(variant, NAMES, ["y"]))

    assert match_rows(CLEAN, outcomes, ["day", "shop_id"]).tolist() == list(range(40))


def test_a_typographic_minus_is_a_minus(tmp_path):
    (tmp_path / "table.csv").write_text("x;y\n−0,5;−2\n1,5;3\n", encoding="utf-8")

    table = read_table(tmp_path / "table.csv", columns=["x", "y"])

    assert table.to_numpy().tolist() == [[-0.5, -2], [1.5, 3]]


def test_the_files_of_a_folder_may_each_be_saved_differently(tmp_path):
    for number, text in enumerate(VARIANTS.values()):
        (tmp_path / f"{number}.csv").write_bytes(text.encode())

    rows = to_frame(read_rows(Location.of(tmp_path), NAMES, ["x", "y"]))

    assert sorted(rows) == sorted(CLEAN)
    np.testing.assert_array_equal(numbers(rows, "x"), np.tile(CLEAN["x"], len(VARIANTS)))


@pytest.mark.parametrize("shown_first", [False, True])
def test_a_decimal_comma_shown_in_one_chunk_holds_for_all(tmp_path, shown_first):
    lines = ["a;1,234\n"] * (2 * CHUNK_ROWS)
    lines[0 if shown_first else -1] = "a;0,5\n"
    (tmp_path / "rows.csv").write_text("id;x\n" + "".join(lines))
    [piece] = find_files(Location.of(tmp_path))

    chunks = read_piece(piece, ["id", "x"], ["x"], everything=False)

    assert [np.median(numbers(to_frame(chunk), "x")) for chunk in chunks] == [1.234, 1.234]


def test_levels_that_are_dates_sort_and_match_as_dates():
    levels = find_levels(pd.Series(["01/02/2024", "31/01/2024"]))

    assert levels == ("31/01/2024", "01/02/2024")
    assert level_indices(pd.Series(["01/02/2024"]), levels).tolist() == [2]
    assert level_indices(pd.Series(["2024-02-01", "2024-03-01"]), levels).tolist() == [2, UNKNOWN]


def test_a_level_s_date_is_read_in_the_order_that_its_own_column_shows():
    levels = ["01/02/2024", "01/13/2024", "02/01/2024"]

    assert level_indices(pd.Series(["01/02/2024", "13/01/2024"]), levels).tolist() == [3, 2]


def test_a_level_in_other_letter_case_is_the_one_level_that_it_can_be():
    typed = pd.Series(["Aitkin", " aitkin", "lake", "Lake", "Cook", None])

    found = level_indices(typed, ["AITKIN", "LAKE", "Lake"])

    assert found.tolist() == [1, 1, UNKNOWN, 3, UNKNOWN, -1]


def test_an_item_in_other_letter_case_is_the_one_item_that_it_can_be(job):
    job.config.write_text(CONFIG)
    shops = ["AITKIN", "LAKE", "AITKIN", "Lake"]
    (job.folder / "table.csv").write_text(saved(CLEAN.assign(shop_id=shops * 10)))
    bound, _ = bind(read_config(Config, job.config))
    rows = pd.DataFrame({"shop_id": [*shops, "Aitkin", "lake"]})
    summary = summarise([np.zeros((6, 9))], bound.loss, np.ones((6, 1)), 2)

    def items(kind):
        return pd.factorize(with_items(summary, rows, bound.columns, kind).items)[0].tolist()

    assert items("blake2b") == [0, 1, 0, 2, 0, 3]
    assert items("pandas") == [0, 1, 0, 2, 3, 4]


@pytest.mark.parametrize(
    ("decided", "observed", "found"),
    [
        (["1 AITKIN", "2 Aitkin", "2 Cook"], ["2 AITKIN", "1 aitkin"], [1, 0, -1]),
        (["1 aB", "1 Ab", "1 cD"], ["1 Ab", "1 Cd"], [-1, 0, -1]),
        (["1 aB", "1 cD"], ["1 Ab", "1 aB", "1 Cd"], [1, -1]),
    ],
)
@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_outcomes_match_in_any_letter_case_unless_it_tells_ids_apart(
    decided, observed, found, kind
):
    sides = (pd.DataFrame(map(str.split, ids), dtype=kind) for ids in (decided, observed))

    assert match_rows(*sides, [0, 1]).tolist() == found


HOURS = pd.date_range("2024-07-01", periods=48, freq="h", tz="Europe/Berlin")


@pytest.mark.parametrize("stored", [pd.Series, lambda times: times.astype(str)])
def test_times_with_no_zone_match_those_with_one_only_if_the_values_show_how(stored):
    def match(decided, observed):
        sides = (pd.DataFrame({"at": stored(times)}) for times in (decided, observed))
        return match_rows(*sides, ["at"]).tolist()

    assert match(HOURS, HOURS.tz_localize(None)) == list(range(48))
    assert match(HOURS, HOURS.tz_convert(None)) == list(range(48))
    assert match(HOURS, HOURS.tz_convert("Asia/Tokyo")[:9])[:10] == [*range(9), -1]
    assert match(HOURS[::24], HOURS.tz_localize(None)[24:25]) == [-1, 0]
    with pytest.raises(InputError, match="time zone on one side"):
        match(HOURS, HOURS.tz_localize(None)[:30])


def test_an_unclear_date_matches_only_as_typed():
    unclear = pd.DataFrame({"day": ["01/02/2024", "02/02/2024"]})

    assert match_rows(unclear, unclear[:1], ["day"]).tolist() == [0, -1]
    with pytest.raises(InputError, match="day and month"):
        match_rows(CLEAN, unclear, ["day"])


@pytest.mark.parametrize(
    "days",
    [
        DAYS.strftime("%d/%m/%y"),
        DAYS.strftime("%Y%m%d").astype(int),
        DAYS.date,
        pd.Categorical(DAYS),
    ],
    ids=["short years", "digits", "objects", "categories"],
)
def test_dates_in_any_form_match_spelled_ones(days):
    decisions = CLEAN.assign(day=DAYS.strftime("%d.%m.%Y"))

    found = match_rows(decisions, CLEAN.assign(day=days), ["day", "shop_id"])

    assert found.tolist() == list(range(40))


def test_decisions_may_spell_one_date_in_two_ways():
    decisions = pd.DataFrame({"day": ["2024-01-31", "31.01.2024"]})

    assert match_rows(decisions, decisions[:1], ["day"]).tolist() == [0, 0]


@pytest.mark.parametrize("serials", [[45316], ["45316,5"], ["2024-01-25", "45317"]])
@pytest.mark.parametrize("days", [DAYS, CLEAN["day"]], ids=["typed", "text"])
def test_serial_numbers_among_dates_are_refused(days, serials):
    with pytest.raises(InputError, match="serial number"):
        match_rows(CLEAN.assign(day=days), pd.DataFrame({"day": serials}), ["day"])


def test_a_row_of_totals_among_outcomes_matches_nothing():
    outcomes = pd.DataFrame({"day": ["Total", "25.01.2024"]})

    assert match_rows(CLEAN[:1], outcomes, ["day"]).tolist() == [1]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        "# Bäckerei\n---\n" + CONFIG.replace("\n", "  # note\n \n"),
        CONFIG.replace("count: 2", 'count: "2"'),
        CONFIG.replace("[day,", "[&time day,").replace("column: day", "column: *time"),
    ],
)
def test_a_config(job, text):
    job.config.write_text(CONFIG)
    clean = read_config(Config, job.config)
    job.config.write_bytes(text.encode())

    assert read_config(Config, job.config) == clean


@pytest.mark.parametrize(
    "text",
    [
        "#" * 1_000_001,
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(60)),
        "data: &data {id: *data}",
    ],
    ids=["bytes", "aliases", "merges", "cycle"],
)
def test_an_oversized_config_is_refused(job, text):
    job.config.write_text(text)

    with pytest.raises(InputError, match="limit of 1,000,000 bytes"):
        read_config(Config, job.config)


def test_choices_that_yaml_reads_as_flags_are_not_taken_for_numbers():
    with pytest.raises(InputError, match="quote them"):
        read_config(SimulatorConfig, None, ["decision.actions.choices=[no, yes]"])


def test_too_many_actions_are_refused():
    with pytest.raises(InputError, match="limit of 1,000"):
        amortized.Choices(range(1001))
    with pytest.raises(InputError, match="limit of 20"):
        amortized.Box([0] * 21, [1] * 21)
