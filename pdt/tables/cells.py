"""Read a column's cells as numbers, flags or times, however they are spelled."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdt.arrays import Array, Mask
from pdt.errors import InputError
from pdt.tables.dates import parse_dates

TOTAL_TO_LARGEST = 5  # a smaller last value, as in 1, 0, 1, 2, can be the sum by chance

_LAST_ROWS = 1000
_TOTAL = ("total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal")
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null"]
_TRUE = ["true", "t", "yes", "y", "1", "1.0"]
_FALSE = ["false", "f", "no", "n", "0", "0.0"]
_INTEGER = r"^-?\d{1,18}$"
_DECIMAL_POINT = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_DECIMAL_COMMA = r"^[+-]?((\d+,?\d*|,\d+)(e[+-]?\d+)?|inf|infinity)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_POINTED_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+$"


def numbers(rows: pd.DataFrame, column: str) -> Array:
    """Return ``column`` as float64, with NaN where it is missing. True is 1 and false is 0."""
    values = rows[column]
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    words = _words(_as_text(values))
    if _all(pc.is_in(words.drop_null(), pa.array(["true", "false"]))):
        return _floats(pc.equal(words, "true"))
    parsed = _parse_numbers(words)
    if parsed is None:
        raise InputError(_why_not_numbers(values, words))
    return _floats(parsed)


def flags(rows: pd.DataFrame, column: str) -> Mask:
    """Return ``column`` as booleans. A missing value is false."""
    words = _words(_as_text(rows[column]))
    known = pc.or_(pc.is_in(words, pa.array(_TRUE + _FALSE)), words.is_null())
    if not _all(known):
        raise InputError(
            f"column {column!r} must hold true or false, yes or no, 1 or 0, "
            f"but holds {_first(rows[column], pc.invert(known))}"
        )
    return np.asarray(pc.is_in(words, pa.array(_TRUE)), dtype=np.bool_)


def times(rows: pd.DataFrame, column: str) -> Array:
    """Return ``column`` as float64 or as datetime64 in UTC, with NaN or NaT where it is missing."""
    values = rows[column]
    if pd.api.types.is_numeric_dtype(values):
        return numbers(rows, column)
    if values.dtype.kind == "M":
        return pd.to_datetime(values, utc=True).dt.tz_localize(None).dt.as_unit("us").to_numpy()
    text = _as_text(values)
    words = _words(text)
    if _parse_numbers(words) is not None:
        return numbers(rows, column)
    codes, distinct = pd.factorize(pc.if_else(words.is_null(), None, text).to_pandas())
    dates = parse_dates(pd.Series(distinct).str.strip(), column)
    if (bad := np.isnat(dates)).any():
        raise InputError(
            f"column {column!r} must hold dates or numbers, but holds {distinct[bad.argmax()]!r}"
        )
    return np.append(dates, np.datetime64("NaT"))[codes]  # a missing value has the code -1


def with_decimal_points(
    table: pa.Table, numeric: Collection[str], path: object, whole: Iterable[pa.Table] = ()
) -> pa.Table:
    """Respell the decimal commas in the ``numeric`` columns of text.

    A value such as 1,234 is respelled only if another, such as 0,5, shows that the file has decimal
    commas. If ``table`` is a part of the file that does not show it, ``whole`` is searched.
    """
    commas = _comma_columns(table, numeric)
    parts = (_comma_columns(part, numeric) for part in whole)
    if not commas or not (_show_decimals(commas) or any(map(_show_decimals, parts))):
        return table
    for name in _text_among(table, numeric):
        if name in commas:
            pointed = pc.replace_substring(table[name], ",", ".")
            table = table.set_column(table.column_names.index(name), name, pointed)
        elif _may_be_thousands(table[name], "."):
            example = _with_mark(table[name], ".")[0].as_py()
            raise InputError(
                f"{path} has decimal commas, so the point in {example!r}, in column {name!r}, "
                "could mark decimals or thousands; write the numbers with no thousands separator"
            )
    return table


def with_numbers(table: pa.Table, text_columns: Collection[str]) -> pa.Table:
    """Turn each other column of text into numbers, if all its values are."""
    columns = {}
    others = set(_text_among(table, set(table.column_names) - set(text_columns)))
    for name, text in zip(table.column_names, table.columns, strict=True):
        parsed = _parse_numbers(_words(text)) if name in others else None
        columns[name] = text if parsed is None else parsed
    return pa.table(columns)


def refuse_totals(
    end: pa.Table, numeric: Collection[str], path: object, whole: Callable[[], Iterable[pa.Table]]
) -> None:
    """Refuse a file that ends in a row of totals. It is read ``whole`` only if its ``end`` may."""
    end = end.slice(max(len(end) - _LAST_ROWS, 0))
    cells = (str(column[-1].as_py()).lower() for column in end.columns if len(end))
    ratio = 1 if any(cell in _TOTAL for cell in cells) else TOTAL_TO_LARGEST
    for name in sorted(set(numeric) & set(end.column_names)):
        last = (values := _amounts(end[name]))[-1:].sum()
        if np.count_nonzero(ratio * np.abs(values) >= abs(last)) != 1:
            continue
        total, n_large = 0.0, 0
        for values in (_amounts(part[name]) for part in whole()):
            total += values.sum()
            n_large += int(np.count_nonzero(ratio * np.abs(values) >= abs(last)))
        if last and n_large == 1 and math.isclose(last, total - last, rel_tol=1e-3):
            raise InputError(
                f"{path} ends in a row of totals: the last value of column {name!r}, {last:g}, is "
                "the sum of those above it. Delete that row or, if it is data, move it up"
            )


def _amounts(column: pa.ChunkedArray) -> Array:
    """Return numbers or their text as floats, with zero for what adds nothing to a sum."""
    parsed = _parse_numbers(_words(column.cast(pa.string())))
    return np.nan_to_num([] if parsed is None else _floats(parsed), posinf=0, neginf=0)


def _text_among(table: pa.Table, names: Collection[str]) -> list[str]:
    is_text = (pa.string(), pa.large_string())
    return [field.name for field in table.schema if field.name in names and field.type in is_text]


def _comma_columns(table: pa.Table, numeric: Collection[str]) -> dict[str, pa.Array]:
    """Return the columns that have commas, and would be numbers if those marked decimals."""
    found = {}
    for name in _text_among(table, numeric):
        if pc.any(pc.match_substring(table[name], ",")).as_py():
            words = _words(table[name])
            if _all(pc.match_substring_regex(words, _DECIMAL_COMMA)):
                found[name] = words
    return found


def _show_decimals(commas: dict[str, pa.Array]) -> bool:
    return not all(_may_be_thousands(words, ",") for words in commas.values())


def _as_text(values: "pd.Series[Any]") -> pa.Array:
    return pa.array(values.astype("string[pyarrow]"))


def _words(text: pa.Array) -> pa.Array:
    """Return ``text`` trimmed and in lower case, with null for each spelling of missing."""
    words = pc.ascii_lower(pc.utf8_trim_whitespace(text))
    words = pc.replace_substring(words, "−", "-")  # as Nordic spreadsheets write a minus
    return pc.if_else(pc.is_in(words, pa.array(_MISSING)), None, words)


def _parse_numbers(words: pa.Array) -> pa.Array | None:
    if words.null_count == 0 and _all(pc.match_substring_regex(words, _INTEGER)):
        return words.cast(pa.int64())
    if _all(pc.match_substring_regex(words, _DECIMAL_POINT)):
        return words.cast(pa.float64())
    if _all(pc.match_substring_regex(words, _DECIMAL_COMMA)) and not _may_be_thousands(words, ","):
        return pc.replace_substring(words, ",", ".").cast(pa.float64())
    return None


def _may_be_thousands(words: pa.Array, mark: str) -> bool:
    marked = _with_mark(words, mark)
    pattern = _THOUSANDS if mark == "," else _POINTED_THOUSANDS
    return len(marked) > 0 and _all(pc.match_substring_regex(marked, pattern))


def _with_mark(words: pa.Array, mark: str) -> pa.Array:
    return words.filter(pc.match_substring(words, mark))


def _why_not_numbers(values: "pd.Series[Any]", words: pa.Array) -> str:
    start = f"column {values.name!r} must hold numbers, but holds"
    not_point = pc.invert(pc.match_substring_regex(words, _DECIMAL_POINT))
    either = "|".join([_DECIMAL_POINT, _DECIMAL_COMMA, _THOUSANDS])
    is_number = pc.match_substring_regex(words, either)
    if not _all(is_number):
        return f"{start} {_first(values, pc.invert(is_number))}"
    return (
        f"{start} {_first(values, not_point)}, where the comma could mark decimals or thousands; "
        "write the numbers with a decimal point and no other separator"
    )


def _all(mask: pa.Array) -> bool:
    """Tell whether ``mask`` is true wherever it is not null."""
    return bool(pc.all(mask, min_count=0).as_py())


def _floats(values: pa.Array) -> Array:
    return np.asarray(values.cast(pa.float64(), safe=False).fill_null(np.nan))


def _first(values: "pd.Series[Any]", mask: pa.Array) -> str:
    return repr(str(values.iloc[pc.index(mask, True).as_py()]))
