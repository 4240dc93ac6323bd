import tracemalloc
import uuid
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdt.tables import repeats
from pdt.tables.repeats import find_repeats, hash_rows


@given(st.lists(st.none() | st.text("a\0é", max_size=20), min_size=2, max_size=30))
def test_text_hashes_alike_just_when_it_is_equal_wherever_it_lies(ids):
    whole = pa.array(ids, pa.string())
    hashes = hash_rows(pa.table({"id": whole}))
    parts = pa.chunked_array([whole[:1], whole[1:]])

    assert len(set(hashes)) == len(set(ids)) == len(set(zip(ids, hashes, strict=True)))
    for other in (parts, parts.cast(pa.large_string()), whole.dictionary_encode()):
        assert hash_rows(pa.table({"id": other})).tolist() == hashes.tolist()


@pytest.mark.parametrize(
    "values",
    [
        [-1, 0, -1],
        [2**60, 2**60 + 1, 2**60],
        [0.0, 0.5, -0.0],
        [True, False, True],
        [date(2027, 1, 1), date(2027, 1, 2), date(2027, 1, 1)],
        [datetime(2027, 1, 1, hour) for hour in (1, 2, 1)],
        [Decimal(7), Decimal(8), Decimal(7)],
        [uuid.UUID(int=n) for n in (1, 2, 1)],
        [[1], [1, 2], [1]],
    ],
)
def test_ids_of_any_type_are_told_apart(values):
    first, other, again, missing = hash_rows(pa.table({"id": [*values, None]}))

    assert first == again
    assert len({first, other, missing}) == 3


def test_a_grid_of_two_ids_has_no_repeat():
    stores, items = np.divmod(np.arange(250_000), 500)

    for kind in (pa.int64(), pa.string()):
        ids = pa.table({"store": pa.array(stores).cast(kind), "item": pa.array(items).cast(kind)})
        assert len(np.unique(hash_rows(ids))) == len(ids)


@pytest.mark.parametrize("n_ids", [1, 399_997, 400_000])
def test_repeats_are_counted_in_a_fraction_of_their_memory(n_ids, monkeypatch):
    monkeypatch.setattr(repeats, "HELD_HASHES", 10_000)
    ids = (np.arange(start, start + 4000) % n_ids for start in range(0, 400_000, 4000))
    expected = hash_rows(pa.table({"id": np.arange(min(n_ids, 400_000 - n_ids))}))

    tracemalloc.start()
    n_repeats, suspects = find_repeats((hash_rows(pa.table({"id": part})) for part in ids), 400_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (n_repeats, set(suspects)) == (400_000 - n_ids, set(expected))
    assert peak < 8 * 400_000 / 3
