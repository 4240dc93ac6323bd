"""Join published decisions to the outcomes that have since arrived, and judge them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Indices
from pdt.decisions.losses import Loss
from pdt.decisions.summary import valid_costs
from pdt.errors import InputError
from pdt.evaluation.realised import Ledger, Realised
from pdt.models.reads import with_current_reads
from pdt.pipeline.job import costs_in
from pdt.pipeline.outputs import decision_table, find_results
from pdt.report.follow_up import RECENT_DATES, FollowUp, verdict_on, warning_on
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import DATE_KEY, TERMS, Output
from pdt.tables.cells import flags, numbers
from pdt.tables.columns import OUTPUT_COLUMNS, Columns
from pdt.tables.files import to_frame
from pdt.tables.folders import read_rows
from pdt.tables.frames import as_frame
from pdt.tables.headers import match_headers
from pdt.tables.joining import match_rows

MOST_VALUES = 1000  # of a column to report by
_OUTCOME_ROW = "__pdt_outcome_row__"


class NoOutcomesError(InputError):
    """There is nothing to judge yet."""


def evaluate(
    path: Location | str | os.PathLike[str],
    outcomes: Any,
    *,
    by: Sequence[str] = (),
    group: str | None = None,
    since: date | None = None,
    until: date | None = None,
    outcome: str | None = None,
    ids: Sequence[str] = (),
) -> FollowUp:
    """Report what the decisions published under ``path`` lost, against the plug-in.

    ``outcomes`` is a frame of any library, a file or a folder of files. Results are given by date,
    and by each column in ``by``. Rows are independent only between values of ``group``, by default
    between dates.

    The loss, and by default ``outcome`` and ``ids``, are those of the latest date's run.
    """
    first, last = since or date.min, until or date.max
    results = [r for r in find_results(Location.of(path)) if first <= (r.day or first) <= last]
    if not results:
        raise NoOutcomesError(f"{path} holds no decisions for those dates")
    columns, loss = _terms(results[-1])
    own_ids, loss = columns.ids, with_current_reads(loss)
    columns = replace(columns, outcome=outcome or columns.outcome, ids=tuple(ids) or columns.ids)
    if not columns.outcome:
        raise InputError(
            "a saved maker made these decisions; name the outcome's column (--outcome)"
        )
    if isinstance(outcomes, Location | str | os.PathLike):
        required, numeric = columns.ids + columns.hidden, (columns.outcome, *loss.cost_columns)
        outcomes = read_rows(Location.of(outcomes), required, numeric)
    outcomes = _with_index(as_frame(outcomes, "outcomes"))
    by = [by] if isinstance(by, str) else list(by)
    wanted = [*loss.cost_columns, *by, *([group] if group else [])]
    rows, counts = _joined(to_frame(decision_table(results)), outcomes, columns, wanted)
    repeats = _repeats(rows, [name for name in own_ids if name not in columns.ids])
    counts["repeats of an id on one date"] = int(repeats.sum())
    report = _judge(rows[~repeats], counts, columns, loss, by, group)
    notes = list(report.notes)
    if any(str(_terms(result)[1]) != str(loss) for result in results[:-1]):
        notes.append(
            f"Some dates were decided under another loss. All are judged by the latest: {loss}."
        )
    if code := saved.code_files(loss):
        notes.append(f"The decisions keep their loss as code, which was run: {', '.join(code)}.")
    return replace(report, notes=tuple(notes))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Ids may be in a frame's index."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named else frame


def _repeats(rows: pd.DataFrame, other_ids: list[str]) -> "pd.Series[bool]":
    """Mark each later decision for one date's row, which release 0.1.0 could publish twice.

    ``other_ids`` are the run's ids that were not joined on, so their rows may share an outcome.
    """
    return rows.duplicated([n for n in (_OUTCOME_ROW, DATE_KEY, *other_ids) if n in rows])


def _terms(result: Output) -> tuple[Columns, Loss]:
    place = (result.current() or result.root) / TERMS
    if not saved.exists(place):
        raise InputError(f"the decisions in {result.root} have no loss and plug-in to be judged by")
    columns, loss = saved.load(place)
    return columns, loss


def _joined(
    decisions: pd.DataFrame, outcomes: pd.DataFrame, columns: Columns, wanted: list[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the decided rows that have an outcome. A column in both tables is the decisions'."""
    if absent := [name for name in columns.ids if name not in decisions]:
        raise InputError(f"the decisions have no column {absent[0]!r}")
    taken = [*columns.hidden, *(name for name in wanted if name not in decisions)]
    names = match_headers(
        list(map(str, outcomes.columns)),
        "the table of outcomes",
        required=[*columns.ids, *taken],
        optional=[DATE_KEY],
    )
    outcomes = outcomes.set_axis(names, axis="columns")
    outcomes = outcomes[np.isfinite(numbers(outcomes, columns.outcome))]
    dated = [DATE_KEY] if DATE_KEY in decisions and DATE_KEY in outcomes else []
    ids = [name for name in (*columns.ids, *dated) if name not in (*taken, *OUTPUT_COLUMNS)]
    decided = decisions[decisions["decision"].notna()]
    found = match_rows(decided, outcomes, ids)
    if not (found >= 0).any():
        raise NoOutcomesError(f"no decision has an outcome with the same {' and '.join(ids)}")
    matched = outcomes.iloc[found[found >= 0]].reset_index(drop=True)
    rows = decided[found >= 0].reset_index(drop=True).assign(**{n: matched[n] for n in taken})
    rows[_OUTCOME_ROW] = found[found >= 0]
    counts = {
        "rows with no decision": len(decisions) - len(decided),
        "decisions with no outcome yet": len(decided) - len(rows),
    }
    return rows, counts


def _judge(
    rows: pd.DataFrame,
    counts: dict[str, int],
    columns: Columns,
    loss: Loss,
    by: list[str],
    group: str | None,
) -> FollowUp:
    priced = valid_costs(costs_in(rows, loss))
    if not priced.any():
        raise InputError(f"no row has positive costs in {' and '.join(loss.cost_columns)}")
    rows, counts = rows[priced], {**counts, "rows with no valid cost": int((~priced).sum())}
    censored = flags(rows, columns.censored) if columns.censored else np.zeros(len(rows), bool)
    outcomes, *decisions = (numbers(rows, n) for n in (columns.outcome, "decision", "plug_in"))
    ledger = Ledger.of(loss, costs_in(rows, loss), outcomes, censored, *decisions)
    dates = sorted(rows[DATE_KEY].unique()) if DATE_KEY in rows else []
    # Dates that are judged by the same outcomes are no independent samples.
    group = group or (DATE_KEY if len(dates) > 1 and rows[_OUTCOME_ROW].is_unique else None)
    groups = pd.factorize(rows[group or _OUTCOME_ROW])[0]
    overall, recent = ledger.total(groups), None
    if len(dates) > RECENT_DATES:
        latest = rows[DATE_KEY].isin(dates[-RECENT_DATES:]).to_numpy()
        recent = ledger[latest].total(groups[latest])
    return FollowUp(
        verdict=verdict_on(overall),
        warning=warning_on(recent or overall, is_recent=recent is not None),
        loss=str(loss),
        overall=overall,
        recent=recent,
        by={name: _by(rows, name, ledger, groups) for name in [DATE_KEY] * bool(dates) + by},
        counts={"rows judged": len(rows), **counts},
        notes=_notes(overall, counts, group),
    )


def _by(rows: pd.DataFrame, name: str, ledger: Ledger, groups: Indices) -> dict[str, Realised]:
    codes, values = pd.factorize(rows[name], sort=True, use_na_sentinel=False)
    if len(values) > MOST_VALUES and name != DATE_KEY:
        raise InputError(f"{name!r} has {len(values):,} values; report by at most {MOST_VALUES:,}")
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {
        "(missing)" if pd.isna(value) else str(value): ledger[part].total(groups[part])
        for value, part in zip(values, parts, strict=True)
    }


def _notes(overall: Realised, counts: dict[str, int], group: str | None) -> tuple[str, ...]:
    notes = [f"Left out, {what}: {count:,}." for what, count in counts.items() if count]
    if overall.n_censored:
        notes.append(
            f"{overall.n_censored:,} censored outcomes count at their bound. The intervals cover "
            "whatever they really were, and are left out where that has no limit."
        )
    if group is None:
        notes.append("The intervals take the outcomes as independent; --group says which are not.")
    return tuple(notes)
