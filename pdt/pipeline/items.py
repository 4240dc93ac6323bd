"""Number a row's item by a hash of its names, which is the same in every file and format."""

from dataclasses import replace
from hashlib import blake2b
from typing import Literal

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.decisions.summary import Summary
from pdt.tables.columns import Columns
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
        items = np.bitwise_xor.reduce([_hashes(*each) for each in enumerate(names.values())])
    return replace(summary, items=items)


def _hashes(place: int, names: "pd.Categorical[str]") -> Array:
    digests = (blake2b(f"{place} {name}".encode(), digest_size=8) for name in names.categories)
    return np.frombuffer(b"".join(each.digest() for each in digests), "<u8").take(names.codes)
