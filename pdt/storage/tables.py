"""Read a table from CSV, Parquet or Arrow IPC, and read its columns as numbers, flags or times."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdt.arrays import Array, Mask
from pdt.errors import InputError
from pdt.storage.csv_files import read_csv

CSV_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
IPC_SUFFIXES = (".arrow", ".feather", ".ipc")
SUFFIXES = CSV_SUFFIXES + PARQUET_SUFFIXES + IPC_SUFFIXES

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null"]
_TRUE = ["true", "t", "yes", "y", "1", "1.0"]
_FALSE = ["false", "f", "no", "n", "0", "0.0"]
_INTEGER = r"^-?\d{1,18}$"
_DECIMAL_POINT = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_DECIMAL_COMMA = r"^[+-]?((\d+,?\d*|,\d+)(e[+-]?\d+)?|inf|infinity)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_YEAR_LAST = r"^(\d{1,2})[/.-](\d{1,2})[/.-]\d{2,4}"


def read_table(
    path: Path, *, text_columns: Collection[str] = (), columns: Collection[str] = ()
) -> pd.DataFrame:
    """Read the file at ``path``, whose suffix gives its format.

    ``columns`` must exist, up to letter case and surrounding space. In a CSV file,
    ``text_columns`` stay as typed, and any other column becomes numbers if all its values are.
    """
    name = path.name.lower()
    if not name.endswith(SUFFIXES):
        raise InputError(f"{path} is not a table: its name must end in {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file")
    is_csv = name.endswith(CSV_SUFFIXES)
    table = pa.concat_tables(read_csv(path)) if is_csv else _read_typed(path)
    names = match_headers(table.column_names, path, required=columns, optional=text_columns)
    table = table.rename_columns(names)
    return to_frame(with_numbers(table, text_columns) if is_csv else table)


def match_headers(
    headers: Sequence[str],
    path: object,
    *,
    required: Collection[str],
    optional: Collection[str] = (),
) -> list[str]:
    """Return ``headers``, spelled as the config spells them."""
    repeated = [header for header in headers if headers.count(header) > 1]
    if repeated:
        raise InputError(f"{path} has more than one column called {repeated[0]!r}")
    names = list(headers)
    wanted = dict.fromkeys([*required, *optional])
    for name in wanted:
        alike = [
            header
            for header in names
            if header not in wanted and header.strip().casefold() == name.strip().casefold()
        ]
        if name not in names and len(alike) == 1:
            names[names.index(alike[0])] = name
    absent = [repr(name) for name in dict.fromkeys(required) if name not in names]
    if absent:
        shown = ", ".join(headers[:40]) + (", ..." if len(headers) > 40 else "")
        raise InputError(f"{path} has no column {' or '.join(absent)}; its columns are {shown}")
    return names


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert ``table`` so that each column can be written back in the type that it has now."""
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        becomes_float = column.null_count and (pa.types.is_integer(kind) or kind == pa.bool_())
        if becomes_float or pa.types.is_date(kind) or pa.types.is_decimal(kind):
            frame[name] = pd.arrays.ArrowExtensionArray(column)
    return frame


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
    text = _as_text(values)
    words = _words(text)
    if _parse_numbers(words) is not None:
        return numbers(rows, column)
    codes, distinct = pd.factorize(pc.if_else(words.is_null(), None, text).to_pandas())
    dates = _parse_dates(pd.Series(distinct).str.strip(), column)
    return np.append(dates, np.datetime64("NaT"))[codes]  # a missing value has the code -1


def _read_typed(path: Path) -> pa.Table:
    from pyarrow import feather, parquet

    try:
        if path.name.lower().endswith(PARQUET_SUFFIXES):
            with parquet.ParquetFile(path) as file:
                return file.read()
        return feather.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def with_numbers(table: pa.Table, text_columns: Collection[str]) -> pa.Table:
    """Turn each other column of text into numbers, if all its values are."""
    columns = {}
    for name, text in zip(table.column_names, table.columns, strict=True):
        is_text = text.type in (pa.string(), pa.large_string())
        parsed = _parse_numbers(_words(text)) if is_text and name not in text_columns else None
        columns[name] = text if parsed is None else parsed
    return pa.table(columns)


def _as_text(values: "pd.Series[Any]") -> pa.Array:
    return pa.array(values.astype("string[pyarrow]"))


def _words(text: pa.Array) -> pa.Array:
    """Return ``text`` trimmed and in lower case, with null for each spelling of missing."""
    words = pc.ascii_lower(pc.utf8_trim_whitespace(text))
    return pc.if_else(pc.is_in(words, pa.array(_MISSING)), None, words)


def _parse_numbers(words: pa.Array) -> pa.Array | None:
    if words.null_count == 0 and _all(pc.match_substring_regex(words, _INTEGER)):
        return words.cast(pa.int64())
    if _all(pc.match_substring_regex(words, _DECIMAL_POINT)):
        return words.cast(pa.float64())
    if _all(pc.match_substring_regex(words, _DECIMAL_COMMA)) and not _may_be_thousands(words):
        return pc.replace_substring(words, ",", ".").cast(pa.float64())
    return None


def _may_be_thousands(words: pa.Array) -> bool:
    with_comma = words.filter(pc.match_substring(words, ","))
    return len(with_comma) > 0 and _all(pc.match_substring_regex(with_comma, _THOUSANDS))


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


def _parse_dates(text: "pd.Series[str]", column: str) -> Array:
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    # Two groups of digits, or a year: the lenient parser would make a date of "March" or "now".
    is_dated = text.str.contains(r"\d\D+\d|\d{4}")
    if (other := dates.isna() & is_dated).any():
        day_first = _is_day_first(text[other], column)
        parsed = pd.to_datetime(
            text[other], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
        )
        dates = dates.fillna(parsed.dt.as_unit("us"))
    if (bad := dates.isna() | ~is_dated).any():
        raise InputError(
            f"column {column!r} must hold dates or numbers, but holds {text[bad].iloc[0]!r}"
        )
    return dates.dt.tz_localize(None).to_numpy()


def _is_day_first(text: "pd.Series[str]", column: str) -> bool:
    first, second = text.str.extract(_YEAR_LAST).dropna().astype(int).to_numpy().T
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    if day_first == month_first and (first != second).any():
        trouble = "mixes both orders" if day_first else "could be read either way"
        raise InputError(
            f"column {column!r} has dates such as {text.iloc[0]!r}, whose order of day and month "
            f"is ambiguous: the column {trouble}. Write them as YYYY-MM-DD"
        )
    return day_first


def _all(mask: pa.Array) -> bool:
    """Tell whether ``mask`` is true wherever it is not null."""
    return bool(pc.all(mask, min_count=0).as_py())


def _floats(values: pa.Array) -> Array:
    return np.asarray(values.cast(pa.float64(), safe=False).fill_null(np.nan))


def _first(values: "pd.Series[Any]", mask: pa.Array) -> str:
    return repr(str(values.iloc[pc.index(mask, True).as_py()]))
