"""CSV files as Arrow batches of text. DuckDB finds the dialect."""

import glob
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdt.errors import InputError

BATCH_ROWS = 65_536

# The sniffer skips bad lines, because it would otherwise explain them by reading whole lines as
# one column. The reading itself is strict, and so names the bad line.
_SNIFF = """
    SELECT Delimiter, Columns FROM sniff_csv($path, header = true, all_varchar = true, skip = 0,
        comment = '', quote = '"', escape = '"', ignore_errors = true)
"""
_READ = """
    FROM read_csv($path, auto_detect = false, delim = $delimiter, columns = $columns,
        header = true, quote = '"', escape = '"', strict_mode = true, hive_partitioning = false)
"""


def read_csv(path: Path) -> Iterator[pa.Table]:
    """Yield the file's rows as text, a batch at a time. The first batch is there even if empty."""
    import duckdb

    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
    pattern = glob.escape(str(path.absolute()))
    offline: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    try:
        with duckdb.connect(config=offline) as database:
            database.execute("SET enable_progress_bar = false")
            [(delimiter, found)] = database.execute(_SNIFF, {"path": pattern}).fetchall()
            if len(found) == 1 and set(found[0]["name"]) & set(",;|\t"):
                raise InputError(
                    f"{path} is not a well-formed CSV file: its lines do not fit its header"
                )
            columns = {column["name"]: "VARCHAR" for column in found}
            arguments = {"path": pattern, "delimiter": delimiter, "columns": columns}
            batches = database.sql(_READ, params=arguments).to_arrow_reader(BATCH_ROWS)
            yield batches.schema.empty_table()
            for batch in batches:
                yield _without_empty_rows(pa.Table.from_batches([batch]))
    except (duckdb.Error, OSError) as error:
        raise InputError(f"{path} is not a well-formed CSV file. {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """Keep DuckDB's finding, and drop its advice on options that a config does not have."""
    lines = str(error).removeprefix("Invalid Input Error: ").splitlines()
    finding = itertools.takewhile(lambda line: not line.startswith(("Possible", "The se")), lines)
    return "; ".join(line[:200] for line in finding if line)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    filled = np.zeros(table.num_rows, dtype=np.bool_)
    for column in table.columns:
        filled |= np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False))
        if filled.all():
            return table
    return table.filter(filled)
