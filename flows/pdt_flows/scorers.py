"""Find what decides a job's rows, and check the rows against it before any server starts."""

from collections.abc import Sequence
from dataclasses import replace

from pdt.amortized.run import PolicyRun, policy_columns
from pdt.errors import InputError
from pdt.maker import DecisionMaker
from pdt.pipeline.run import Run, load_run
from pdt.pipeline.shard import Scorer, column_names
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import DATE_KEY, MODEL, Output
from pdt.tables.columns import OUTPUT_COLUMNS, refuse_clashes
from pdt.tables.headers import match_headers
from pdt.tables.pieces import schema_of
from pdt.tables.shards import find_files


def find_scorer(run: Location, rows: Location, output: Output, keep: Sequence[str]) -> Scorer:
    """Return the trained run, or the saved maker, at ``run``, set to copy the ``keep`` columns."""
    if (current := output.current()) and saved.exists(current / MODEL):
        raise InputError(f"{output.root} holds a trained run; score into another folder")
    if f"{output.root}/".startswith(f"{rows}/"):
        raise InputError(f"the output {output.root} lies inside the rows to score; move it out")
    first = find_files(rows)[0]
    scorer = load_run(run)
    schema = schema_of(first, () if isinstance(scorer, DecisionMaker) else column_names(scorer))
    if isinstance(scorer, DecisionMaker):
        scorer = Run.of_maker(scorer, schema)
    if isinstance(scorer, Run):
        scorer = scorer.for_schema(schema)
    scorer = replace(scorer, columns=replace(scorer.columns, keep=(*scorer.columns.keep, *keep)))
    own = policy_columns(scorer.policy.actions) if isinstance(scorer, PolicyRun) else OUTPUT_COLUMNS
    reserved = (*own, *([DATE_KEY] if output.day else []))
    refuse_clashes((*scorer.columns.copied, *first.partition_values), reserved)
    match_headers(schema.names, first.file, required=(*scorer.columns.copied, *scorer.required))
    found: Scorer = scorer
    return found
