"""A policy that decides rows of a table, as ``pdt amortize`` publishes it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pdt.amortized.actions import Actions, Choices, decision_columns
from pdt.amortized.policy import Policy
from pdt.decisions.rule import OK
from pdt.tables.cells import numbers
from pdt.tables.columns import Columns
from pdt.tables.frames import as_frame
from pdt.tables.headers import with_headers


def policy_columns(actions: Actions) -> tuple[str, ...]:
    """Return the names that a policy's output reserves."""
    others = "expected_cost", "unfamiliar", "status", "drifted"
    return ("decision", *decision_columns(actions), *others)


@dataclass(frozen=True)
class PolicyRun:
    """``columns.numeric`` names the summaries, in the order of the simulations."""

    columns: Columns
    policy: Policy

    reads_any = False

    @property
    def required(self) -> tuple[str, ...]:
        return self.columns.numeric

    def decide(self, rows: Any) -> pd.DataFrame:
        """Return what ``pdt score`` writes."""
        rows = with_headers(as_frame(rows, "rows"), (*self.columns.copied, *self.required))
        decided = self.decide_chunk(rows).set_axis(rows.index)
        return pd.concat([rows[list(self.columns.copied)], decided], axis="columns")

    def decide_chunk(self, rows: pd.DataFrame) -> pd.DataFrame:
        table = self.policy.explain(pd.DataFrame({n: numbers(rows, n) for n in self.required}))
        if isinstance(actions := self.policy.actions, Choices):
            # The type must not depend on whether a chunk has a row with no decision.
            kind = {"U": "string", "i": "Int64", "b": "boolean"}.get(actions.grid().dtype.kind)
            table = table.astype({"decision": kind or "float64"})
        return table.assign(drifted=table["unfamiliar"] & (table["status"] == OK))
