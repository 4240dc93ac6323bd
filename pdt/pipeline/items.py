"""Number a row's item by a hash of its names, which is the same in every file and format."""

from collections.abc import Iterable
from dataclasses import replace
from hashlib import blake2b
from typing import Literal

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.decisions.summary import Summary
from pdt.tables.columns import Columns
from pdt.tables.ids import folded
from pdt.tables.levels import level_names

ItemHash = Literal["blake2b", "pandas"]  # format version 1 has the latter


def with_items(
    summary: Summary, rows: pd.DataFrame, columns: Columns, kind: ItemHash = "blake2b"
) -> Summary:
    if not columns.items:
        return summary
    names = {name: level_names(rows[name]) for name in columns.items}
    if kind == "pandas":
        items = pd.util.hash_pandas_object(pd.DataFrame(names), index=False).to_numpy()
    else:
        hashes = [_hashes(*each, columns.cased) for each in enumerate(names.values())]
        items = np.bitwise_xor.reduce(hashes)
    return replace(summary, items=items)


def cased_names(table: pd.DataFrame, items: Iterable[str]) -> tuple[str, ...]:
    """Return, folded, each name that one of these columns spells in several ways."""
    columns = (folded(pd.Series(level_names(table[name]).categories)) for name in items)
    return tuple(sorted({name for names in columns for name in names[names.duplicated()]}))


def _hashes(place: int, names: "pd.Categorical[str]", cased: tuple[str, ...]) -> Array:
    plain = folded(typed := pd.Series(names.categories, dtype="string"))
    spelled = plain.mask(plain.isin(cased), typed).tolist()
    digests = (blake2b(f"{place} {name}".encode(), digest_size=8) for name in spelled)
    return np.frombuffer(b"".join(each.digest() for each in digests), "<u8").take(names.codes)
