"""An output that was zipped or synced by a tool that does not keep links."""

import json
import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

import pdt
from pdt.storage.cleaning import clean
from pdt.storage.history import RUNS, History
from pdt.storage.location import Location
from pdt.storage.publishing import Output

V1 = Path(__file__).parents[1] / "stored" / "v1" / "outputs"
MONDAY, TUESDAY = date(2027, 1, 4), date(2027, 1, 5)


def links_in(folder):
    return [path for path in folder.rglob("*") if path.is_symlink()]


def dropped(source, copy):
    for link in links_in(shutil.copytree(source, copy, symlinks=True)):
        link.unlink()


def followed(source, copy):
    shutil.copytree(source, copy)


def as_text(source, copy, suffix=""):
    for link in links_in(shutil.copytree(source, copy, symlinks=True)):
        target = link.readlink()
        link.unlink()
        Path(f"{link}{suffix}").write_text(str(target))


def zipped(source, copy):
    """Python's zip follows a link to a file, and leaves an empty folder for a link to a folder."""
    shutil.unpack_archive(shutil.make_archive(copy, "zip", source), copy)


@pytest.fixture(params=[dropped, followed, as_text, zipped])
def copied(request, tmp_path):
    def copy(source):
        request.param(source, tmp_path / "copy")
        return Location.of(tmp_path / "copy")

    return copy


def result(decision):
    rows = pd.DataFrame({"id": [1, 2], "decision": decision})
    return {f"decisions/{decision}.parquet": rows.to_parquet(), "manifest.json": b"{}"}


@pytest.mark.parametrize("days", [[None], [MONDAY, TUESDAY]])
def test_a_copy_is_read_cleaned_and_published_to(copied, tmp_path, days):
    for day in days:
        for decision in (1, 2):
            Output(Location.of(tmp_path / "out"), day).publish(result(decision))
    copy = copied(tmp_path / "out")

    assert clean(copy) > 0
    assert pdt.read_decisions(copy.path)["decision"].tolist() == [2, 2] * len(days)

    Output(copy, days[-1]).publish(result(3))
    clean(copy)

    for table in (pdt.read_decisions(copy.path), pd.read_parquet(f"{copy}/decisions")):
        assert table["decision"].tolist() == [2, 2] * (len(days) - 1) + [3, 3]


@pytest.mark.parametrize(("name", "day"), [("python-model", None), ("nightly", MONDAY)])
def test_a_copy_from_the_first_release_is_read_cleaned_and_published_to(copied, name, day):
    copy, expected = copied(V1 / name), pdt.read_decisions(V1 / name)

    clean(copy)

    pd.testing.assert_frame_equal(pdt.read_decisions(copy.path), expected)
    run = History(copy).latest_run(day).root if day else copy
    assert pdt.load_run(run.path).loss
    assert len(History(copy).days(RUNS)) == bool(day)

    Output(copy, day).publish(result(3))

    assert len(pd.read_parquet(f"{copy}/decisions")) == 2 + (len(expected) if day else 0)


def test_with_no_pointer_the_latest_whole_version_is_read_and_none_is_deleted(tmp_path):
    dropped(V1 / "python-model", copy := tmp_path / "copy")
    [latest] = (copy / ".pdt/versions/undated").iterdir()
    for name, year in (("f" * 12, 2000), ("e" * 12, 3000)):
        other = shutil.copytree(latest, latest.with_name(name))
        manifest = json.loads((other / "manifest.json").read_text())
        manifest["provenance"]["published"] = f"{year}-01-01T00:00:00+00:00"
        (other / "manifest.json").write_text(json.dumps(manifest))
    shutil.rmtree(other / "decisions")  # its job was killed

    clean(Location.of(copy))

    assert Output(Location.of(copy)).current() == Location.of(latest)
    assert len(list(latest.parent.iterdir())) == 3


def test_a_copy_that_lacks_its_published_version_says_so_and_keeps_the_others(tmp_path):
    output = Output(Location.of(tmp_path))
    for decision in (1, 2):
        output.publish(result(decision))
    output.current().remove()

    assert clean(output.root) == 0
    with pytest.raises(pdt.InputError, match="does not exist"):
        pdt.read_decisions(tmp_path)


def test_links_that_were_stored_under_other_names_are_no_dates(tmp_path):
    as_text(V1 / "nightly", tmp_path / "copy", suffix=".rclonelink")

    assert pdt.read_decisions(tmp_path / "copy").equals(pdt.read_decisions(V1 / "nightly"))


def test_a_users_file_in_a_copy_is_not_replaced(tmp_path):
    followed(V1 / "python-model", tmp_path / "copy")
    (mine := tmp_path / "copy/decisions/mine.txt").write_text("mine")

    with pytest.raises(pdt.InputError, match="not written by PDT"):
        Output(Location.of(tmp_path / "copy")).publish(result(1))
    assert mine.exists()


def test_a_copy_of_the_visible_names_alone_is_read(tmp_path):
    for name in ("python-model", "nightly"):
        shutil.copytree(V1 / name, tmp_path / name, ignore=shutil.ignore_patterns(".pdt"))

        assert pdt.read_decisions(tmp_path / name).equals(pdt.read_decisions(V1 / name))


def test_a_copy_that_lacks_some_rows_is_refused(tmp_path):
    dropped(V1 / "nightly", tmp_path / "copy")
    part = next((tmp_path / "copy/.pdt/versions").rglob("part-*"))
    pd.read_parquet(part)[:1].to_parquet(part)

    with pytest.raises(pdt.InputError, match="holds 1 of the 6 rows"):
        pdt.read_decisions(tmp_path / "copy")
