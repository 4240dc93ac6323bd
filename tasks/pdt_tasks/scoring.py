"""The tasks that decide rows, for the scoring flow and for the end of the training flow."""

from dataclasses import replace

from pdt.pipeline.score import decide_once, load_scorer
from pdt.pipeline.shard import column_names
from pdt.storage.location import Location
from pdt.tables.pieces import Piece, copy_csv
from pdt_tasks.policy import step

# Sampling, reducing and deciding are one task, so a shard's draws never exist at once.
decide_shard = step("Decide", "Decide {name}")(decide_once)


@step("Split a large file", "Split {piece.file.name}")
def split_csv(model: Location, piece: Piece, target: Location) -> Piece:
    copy_csv(piece, target, column_names(load_scorer(model)))
    return replace(piece, copy=target)
