"""Give the user's code a table's columns as that code spells them."""

import ast
from collections.abc import Hashable
from functools import lru_cache

import pandas as pd

from pdt.models.source import Source
from pdt.tables.headers import header_key


def as_spelled_in(source: Source, rows: pd.DataFrame, hidden: tuple[str, ...] = ()) -> pd.DataFrame:
    """Rename each column that the code names only in other letter case or spacing.

    No column takes the place of a ``hidden`` one.
    """
    renamed = _renamed(tuple(source.files.values()), tuple(rows.columns.tolist()), hidden)
    return rows.rename(columns=renamed) if renamed else rows


@lru_cache(maxsize=64)
def _renamed(
    texts: tuple[str, ...], columns: tuple[Hashable, ...], hidden: tuple[str, ...]
) -> dict[str, str]:
    nodes = [node for text in texts for node in ast.walk(ast.parse(text))]
    quoted = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    dotted = [node for node in nodes if isinstance(node, ast.Attribute)]
    of_rows = {node.attr for node in dotted if getattr(node.value, "id", None) == "rows"}
    mentioned = quoted | {node.attr for node in dotted}
    wanted = _by_key((quoted | of_rows) - {*columns, *hidden})
    unclaimed = _by_key({name for name in columns if isinstance(name, str)} - mentioned)
    return {unclaimed[key]: wanted[key] for key in wanted.keys() & unclaimed.keys()}


def _by_key(names: set[str]) -> dict[str, str]:
    """Names that share a key are left out, since either could be meant."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(header_key(name), []).append(name)
    return {key: first for key, (first, *others) in alike.items() if not others}
