import os
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import DAY, Work, content_key


@pytest.fixture
def work(tmp_path):
    return Work(Location.of(tmp_path / "work"))


def make_old(place, days):
    for path in [Path(place.path), *Path(place.path).iterdir()]:
        os.utime(path, (time.time() - days * DAY,) * 2)


def test_a_key_follows_content_and_not_layout():
    whole = pa.table({"x": [1, 2, 3]})
    chunked = pa.concat_tables([whole[:1], whole[1:]]).replace_schema_metadata({"by": "me"})

    assert content_key(whole) == content_key(chunked)
    assert content_key(whole) != content_key(pa.table({"x": [1, 2, 4]}))
    assert content_key(np.zeros(2)) != content_key(np.ones(2))
    assert content_key(b"ab", b"c") != content_key(b"a", b"bc")


def test_finished_work_is_not_done_again(work):
    work.once("fits", "key", lambda: 1)

    assert saved.load(work.once("fits", "key", lambda: 2)) == 1


def test_work_that_was_cut_short_is_done_again(work):
    place = work.once("fits", "key", lambda: np.zeros(3))
    (place / saved.INDEX).remove()

    assert saved.load(work.once("fits", "key", lambda: np.ones(3))).tolist() == [1, 1, 1]


def test_work_can_depend_on_the_content_of_files(work, tmp_path):
    file = Location.of(tmp_path / "prices.csv")
    answers = []
    for attempt, content in enumerate([b"1", b"1", b"2"]):
        file.write_bytes(content)
        answers.append(saved.load(work.given([file]).once("fits", "key", lambda n=attempt: n)))

    assert answers == [0, 0, 2]


def test_only_old_work_that_was_not_used_expires(work):
    unused, used, young = (work.put("fits", number) for number in range(3))
    for place, days in ((unused, 15), (used, 15), (young, 13)):
        make_old(place, days)

    work.expire([used])

    assert [place.exists() for place in (unused, used, young)] == [False, True, True]
