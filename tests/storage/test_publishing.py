import errno
import itertools
import os
import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

import pdt
from pdt.storage.cleaning import clean
from pdt.storage.history import RUNS, History
from pdt.storage.location import Location
from pdt.storage.publishing import SCORE_NAMES, Output

MONDAY, TUESDAY, WEDNESDAY = (date(2027, 1, day) for day in (4, 5, 6))


def result(decision, n_parts=2):
    """Eight rows, all with one decision."""
    rows = pd.DataFrame({"id": range(8), "decision": float(decision)})
    parts = {f"decisions/{decision}-{i}.parquet": rows[i::n_parts] for i in range(n_parts)}
    return {name: part.to_parquet(index=False) for name, part in parts.items()} | {
        "manifest.json": str(decision).encode()
    }


def seen(root):
    """Return each date's decision, as pandas and as PDT read it, if all its rows are there once."""
    answers = []
    for table in (pd.read_parquet(f"{root}/decisions"), pdt.read_decisions(str(root))):
        dates = table.groupby(table["run_date"].astype(str))
        assert all(sorted(rows["id"]) == list(range(8)) for _, rows in dates)
        answers.append({day: rows["decision"].unique().item() for day, rows in dates})
    assert answers[0] == answers[1]
    return {date.fromisoformat(day): decision for day, decision in answers[0].items()}


@pytest.fixture
def root(tmp_path):
    root = Location.of(tmp_path / "out")
    Output(root, MONDAY).publish(result(1))
    Output(root, TUESDAY).publish(result(2, n_parts=4))
    return root


def test_a_date_written_again_has_no_stale_parts_and_spares_other_dates(root):
    Output(root, TUESDAY).publish(result(3, n_parts=2))

    assert seen(root) == {MONDAY: 1, TUESDAY: 3}
    assert len(Output(root, TUESDAY).public("decisions").listing()) == 2


@pytest.mark.parametrize("day", [TUESDAY, WEDNESDAY])
def test_readers_see_a_whole_result_after_every_step_of_publishing(root, day, monkeypatch):
    """Every change to the disk ends in a rename, so these are all the states a kill can leave."""
    old, states, rename = seen(root), [], Path.replace

    def look_then_rename(path, target):
        states.append(seen(root))
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", look_then_rename)
    Output(root, day).publish(result(3))

    assert states == [old] * (len(states) - 1) + [old | {day: 3}]  # the last step is the record
    assert seen(root) == old | {day: 3}


def test_a_full_disk_leaves_the_last_result_and_no_debris(root, monkeypatch):
    before, writes, write = list(root.listing(recursive=True)), itertools.count(), Path.write_bytes

    def fill_up(path, content):
        if next(writes) >= 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="No space"):
        Output(root, TUESDAY).publish(result(3))

    assert seen(root) == {MONDAY: 1, TUESDAY: 2}
    assert list(root.listing(recursive=True)) == before


def test_a_users_own_files_are_never_replaced(tmp_path):
    theirs = Location.of(tmp_path / "decisions" / "mine.txt")
    theirs.write_bytes(b"mine")

    with pytest.raises(pdt.InputError, match="not written by PDT"):
        Output(Location.of(tmp_path)).publish(result(1))
    assert theirs.read_bytes() == b"mine"


def test_dated_and_undated_results_do_not_mix(root):
    with pytest.raises(pdt.InputError, match="holds dated results"):
        Output(root).publish(result(1))


def test_a_second_run_is_turned_away_until_the_first_ends(root):
    with (
        Output(root, MONDAY).claimed(SCORE_NAMES),
        pytest.raises(pdt.PdtError, match="another run"),
        Output(root, TUESDAY).claimed(SCORE_NAMES),
    ):
        pass
    with Output(root, TUESDAY).claimed(SCORE_NAMES):
        pass


def test_a_moved_output_can_be_read_and_published_to(root, tmp_path):
    moved = Location.of(shutil.move(root.path, tmp_path / "moved"))

    Output(moved, TUESDAY).publish(result(3))

    assert seen(moved) == {MONDAY: 1, TUESDAY: 3}


def test_a_versions_age_counts_from_when_it_was_replaced(root):
    long_current = Output(root, MONDAY).current()
    for path in [long_current.path, *Path(long_current.path).rglob("*")]:
        os.utime(path, (0, 0))
    Output(root, MONDAY).publish(result(3))

    assert clean(root, older_than=3600) == 0
    assert long_current.exists()


def test_ids_that_changed_type_between_dates_are_read_as_text(root):
    text = pd.DataFrame({"id": ["007"], "decision": [3.0]})
    Output(root, WEDNESDAY).publish({"decisions/0.parquet": text.to_parquet()})

    assert set(pdt.read_decisions(root.path)["id"]) == {*"01234567", "007"}


def test_cleaning_frees_work_and_old_versions_and_nothing_else(root):
    Output(root, TUESDAY).publish(result(3))
    fit = Output(root).work.put("fits", 1)
    (root / "notes.txt").write_bytes(b"mine")

    assert clean(root, older_than=3600) == 0
    assert clean(root) > 0

    assert not fit.exists()
    assert len((root / ".pdt/versions/run_date=2027-01-05").listing()) == 1
    assert seen(root) == {MONDAY: 1, TUESDAY: 3}
    assert (root / "notes.txt").exists()


def test_cleaning_old_dates_keeps_the_run_that_is_in_use(root):
    history, days = History(root), [date(2026, 12, 21), date(2026, 12, 28), WEDNESDAY]
    for day in days:
        history.result(RUNS, day).publish(result(0))

    clean(root, before=TUESDAY)

    assert seen(root) == {TUESDAY: 2}
    assert list((root / "manifests").listing()) == ["run_date=2027-01-05.json"]
    assert history.days(RUNS) == days[1:]


def test_cleaning_refuses_a_folder_that_is_not_ours(tmp_path):
    with pytest.raises(pdt.InputError, match="not an output"):
        clean(Location.of(tmp_path))
