"""Match a table's column names with those that a config gives."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

import pandas as pd

from pdt.errors import InputError

MAX_COLUMNS = 20_000


@lru_cache(maxsize=2 * MAX_COLUMNS)
def header_key(name: str) -> str:
    """Return what is left of a column's name without its letter case and spacing.

    >>> header_key(" Lost Margin") == header_key("lost_margin")
    True
    """
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold())


def check_width(n_columns: int, path: object) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{path} has {n_columns:,} columns, over the limit of {MAX_COLUMNS:,}")


def with_headers(rows: pd.DataFrame, required: Collection[str]) -> pd.DataFrame:
    """Return a user's frame with its ``required`` columns spelled as they are here."""
    names = match_headers(list(map(str, rows.columns)), "the frame", required=required)
    return rows.set_axis(names, axis="columns")


def match_headers(
    headers: Sequence[str],
    path: object,
    *,
    required: Collection[str],
    optional: Collection[str] = (),
) -> list[str]:
    """Return ``headers``, spelled as the config spells them. An exact match comes first."""
    check_width(len(headers), path)
    if repeated := [header for header, count in Counter(headers).items() if count > 1]:
        raise InputError(f"{path} has more than one column called {repeated[0]!r}")
    wanted, present = dict.fromkeys([*required, *optional]), set(headers)
    others: dict[str, list[str]] = {}
    for header in headers:
        if header not in wanted:
            others.setdefault(header_key(header), []).append(header)
    renamed, absent = {}, []
    for name in (name for name in wanted if name not in present):
        alike = others.pop(header_key(name), [])
        if len(alike) == 1:
            renamed[alike[0]] = name
        elif alike and name in required:
            raise InputError(f"in {path}, {name!r} could be column {' or '.join(map(repr, alike))}")
        elif name in required:
            absent.append(repr(name))
    if absent:
        shown = ", ".join(headers[:40]) + (", ..." if len(headers) > 40 else "")
        raise InputError(f"{path} has no column {' or '.join(absent)}; its columns are {shown}")
    return [renamed.get(header, header) for header in headers]
