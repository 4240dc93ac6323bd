"""A trained run: the model, its fits and the rule, which together decide rows of a table."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from pdt.arrays import Indices, spans
from pdt.decisions.losses import Loss
from pdt.decisions.rule import MAIN, OK, Rule
from pdt.decisions.summary import Summary, check_draw_count
from pdt.errors import InputError
from pdt.maker import DecisionMaker
from pdt.models.inputs import without
from pdt.models.protocol import Model, Posterior
from pdt.models.reads import with_current_reads
from pdt.models.stored import StoredDraws, draws_column
from pdt.pipeline.items import ItemHash, with_items
from pdt.pipeline.job import predict
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import MODEL, Output
from pdt.tables.columns import OUTPUT_COLUMNS, Columns
from pdt.tables.frames import as_frame
from pdt.tables.headers import header_key, with_headers
from pdt.tables.pieces import CHUNK_ROWS


@dataclass(frozen=True)
class Run:
    """A trained model and decision rule that score table rows.

    ``posteriors`` holds the fits that the rule needs, and ``warnings`` what their diagnostics
    found. ``n_draws`` is the main fit's S.
    """

    columns: Columns
    model: Model
    posteriors: dict[int, Posterior] = field(repr=False)
    rule: Rule = field(repr=False)
    n_draws: int
    n_quantiles: int
    seed: int
    warnings: tuple[str, ...] = ()
    item_hash: ItemHash = "blake2b"

    @property
    def loss(self) -> Loss:
        return self.rule.loss

    @property
    def required(self) -> tuple[str, ...]:
        """The columns that deciding is known to read."""
        return (*(self.model.columns or ()), *self.loss.cost_columns, *self.columns.items)

    @property
    def reads_any(self) -> bool:
        return self.model.columns is None

    def decide(self, rows: Any) -> pd.DataFrame:
        """Return what ``pdt score`` writes: the ids, the decisions and their status."""
        rows = as_frame(rows, "rows")
        listed = [name for name in rows if any(map(pd.api.types.is_list_like, rows[name][:100]))]
        kinds = [(str(n), pa.list_(pa.float64()) if n in listed else pa.null()) for n in rows]
        run = self.for_schema(pa.schema(kinds))
        rows = with_headers(rows, (*run.columns.copied, *run.required))
        chunks = spans(max(len(rows), 1), CHUNK_ROWS)
        decided = pd.concat([run.decide_chunk(rows.iloc[chunk]) for chunk in chunks])
        columns = {name: decided[name].to_numpy() for name in OUTPUT_COLUMNS}
        copied: pd.DataFrame = rows[list(run.columns.copied)]
        return copied.assign(**columns)

    def decide_chunk(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.decide_and_summarise(rows)[0]

    def decide_and_summarise(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, Indices, Summary]:
        """Return the decisions, which rows the model could predict, and the main fit's summary."""
        rows = without(rows, self.columns.hidden)
        status = self.model.statuses(rows)
        usable = np.flatnonzero(status == OK)
        known = rows if len(usable) == len(rows) else rows.iloc[usable]
        summaries = {
            fit: predict(self.model, posterior, fit, known, self.loss, self.n_quantiles, self.seed)
            for fit, posterior in self.posteriors.items()
        }
        if self.rule.members and len(usable):
            check_draw_count(summaries[MAIN].n_draws, trained_with=self.n_draws)
        summaries[MAIN] = with_items(summaries[MAIN], known, self.columns, self.item_hash)
        decided = self.rule.decide(summaries)
        decision, plug_in = np.full((2, len(rows)), np.nan)
        drifted = np.zeros(len(rows), dtype=bool)
        decision[usable], plug_in[usable] = decided.decision, decided.plug_in
        status[usable], drifted[usable] = decided.status, decided.drifted
        columns = {"decision": decision, "plug_in": plug_in, "drifted": drifted}
        table = pd.DataFrame({**columns, "status": pd.Series(status, dtype=object)})
        return table, usable, summaries[MAIN]

    def for_schema(self, schema: pa.Schema) -> Self:
        """Return the run that decides rows with these columns: inputs, or ready-made draws."""
        present = set(map(header_key, schema.names))
        inputs = self.model.columns
        stored = isinstance(self.model, StoredDraws)
        column = draws_column(schema, required=stored)
        has_inputs = inputs is None or all(header_key(name) in present for name in inputs)
        if column is None or (has_inputs and not stored):
            return self
        if self.rule.fits != [MAIN]:
            raise InputError(
                "these rows hold ready-made draws, but the run's committee decides from the draws "
                "of its own refits; give it the model's inputs, or train with model: {draws: ...}"
            )
        return replace(self, model=StoredDraws(column), posteriors={MAIN: {}})

    @classmethod
    def of_maker(cls, maker: DecisionMaker, schema: pa.Schema) -> Self:
        """Let a saved maker score tables of draws. All their other columns are copied."""
        column = draws_column(schema, required=True) or ""
        columns = Columns(tuple(name for name in schema.names if name != column), "")
        model = StoredDraws(column)
        return cls(columns, model, {MAIN: {}}, maker.rule, maker.n_draws, maker.n_quantiles, 0)


def reads_stored_draws(scorer: object) -> bool:
    return isinstance(scorer, Run) and isinstance(scorer.model, StoredDraws)


def load_run(path: Location | str | os.PathLike[str]) -> Any:
    """Read the output of ``pdt run`` or ``pdt amortize``, to decide a frame with no server.

    Its ``decide(rows)`` gives what ``pdt score`` writes. The run holds the user's Python code and
    runs it, so load only runs that you trust.
    """
    root = Location.of(path)
    for folder in ((Output(root).current() or root) / MODEL, root):
        if saved.exists(folder):
            return with_current_reads(saved.load(folder))
    raise InputError(f"{root} is not the output of a finished training run")
