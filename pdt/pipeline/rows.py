"""Check a table, and divide it into rows to train on and rows to decide."""

from collections import Counter

import numpy as np
import pandas as pd

from pdt.arrays import Indices, Mask
from pdt.decisions.rule import OK
from pdt.decisions.summary import valid_costs
from pdt.errors import InputError
from pdt.learning.resampling import Resampling
from pdt.pipeline.job import GROUP, Job
from pdt.tables.cells import flags, numbers, times
from pdt.tables.columns import OUTPUT_COLUMNS, Columns, refuse_clashes

MOST_UNUSABLE = 0.5


def table_faults(table: pd.DataFrame, columns: Columns, resampling: Resampling) -> list[str]:
    """List what is wrong with the table, whatever the model."""
    checks = (
        lambda: _check_ids(table, columns),
        lambda: trains(table, columns),
        lambda: columns.censored and flags(table, columns.censored),
        lambda: _clusters(table, resampling),
    )
    faults = []
    for check in checks:
        try:
            check()
        except InputError as error:
            faults.append(str(error))
    return faults


def trains(table: pd.DataFrame, columns: Columns) -> Mask:
    """Mark the rows that have an outcome and are not set aside for testing."""
    outcomes = numbers(table, columns.outcome)
    if np.isinf(outcomes).any():
        row = _name_row(table, columns, int(np.isinf(outcomes).argmax()))
        raise InputError(f"column {columns.outcome!r} is infinite in the row with {row}")
    training = ~np.isnan(outcomes)
    if columns.split is not None:
        split = table[columns.split].astype("string").str.strip().str.lower().fillna("")
        if (odd := training & ~split.isin(["train", "test"]).to_numpy()).any():
            raise InputError(
                f"column {columns.split!r} must say train or test for each row with an outcome, "
                f"but says {split.iloc[odd.argmax()]!r} in the row with "
                f"{_name_row(table, columns, int(odd.argmax()))}"
            )
        training &= (split == "train").to_numpy(dtype=bool)
    if not training.any():
        raise InputError(f"the table has no training row with an outcome in {columns.outcome!r}")
    return training


def divide(table: pd.DataFrame, job: Job) -> tuple[pd.DataFrame, pd.DataFrame, Counter[str]]:
    """Return the rows to train on, the rows to decide, and counts of training rows left out.

    A training row that lacks an input is not trained on. It joins the rows to decide, where it gets
    a null decision and the reason.
    """
    training = trains(table, job.columns)
    statuses = job.model.statuses(table[training])
    for name in job.loss.cost_columns:
        priced = valid_costs(numbers(table[training], name)[:, None])
        if not priced.all():
            row = _name_row(table[training], job.columns, int(priced.argmin()))
            raise InputError(f"the cost {name!r} is missing or not positive in the row with {row}")
    reasons = Counter(statuses[statuses != OK].tolist())
    if reasons.total() > MOST_UNUSABLE * len(statuses):
        raise InputError(f"most training rows cannot be used: {reasons.most_common(1)[0][0]}")
    training[np.flatnonzero(training)[statuses != OK]] = False
    table = table.assign(**{GROUP: _clusters(table, job.resampling)})
    if (table[GROUP][training] < 0).any():
        raise InputError(f"column {job.resampling.column!r} is empty in a training row")
    if len(job.fits) > 1:
        job.resampling.check(table[GROUP][training].nunique())
    left_out = Counter({f"training rows left out: {why}": n for why, n in reasons.items()})
    return table[training], table[~training], left_out


def check_decidable(deciding: pd.DataFrame, job: Job) -> None:
    """Refuse rows to decide of which most lack an input, as when that is known only afterwards."""
    rows = deciding[np.isnan(numbers(deciding, job.columns.outcome))].drop(columns=GROUP)
    statuses = job.model.statuses(rows)
    reasons = Counter(statuses[statuses != OK].tolist())
    if reasons.total() > MOST_UNUSABLE * len(rows):
        reason = reasons.most_common(1)[0][0]
        raise InputError(f"most rows with no outcome would get no decision: {reason}")


def _clusters(table: pd.DataFrame, resampling: Resampling) -> Indices:
    """Number the groups, or the times in order. A row with none gets -1."""
    if resampling.column is None:
        return np.arange(len(table))
    if resampling.scheme == "time":
        return pd.factorize(times(table, resampling.column), sort=True)[0]
    return pd.factorize(table[resampling.column])[0]


def _check_ids(table: pd.DataFrame, columns: Columns) -> None:
    refuse_clashes(columns.copied, OUTPUT_COLUMNS)
    ids = table[list(columns.ids)]
    for name in columns.ids:
        if (empty := ids[name].isna().to_numpy()).any():
            raise InputError(f"the id column {name!r} is empty in row {empty.argmax() + 1}")
    if (repeated := ids.duplicated().to_numpy()).any():
        row = _name_row(table, columns, int(repeated.argmax()))
        raise InputError(f"duplicate id: more than one row has {row}")


def _name_row(table: pd.DataFrame, columns: Columns, row: int) -> str:
    return ", ".join(f"{name} {table[name].iloc[row]}" for name in columns.ids)
