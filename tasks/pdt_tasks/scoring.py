"""The tasks that decide rows, for the scoring flow and for the end of the training flow."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pdt.errors import InputError, PdtError
from pdt.grading import Examiner
from pdt.scoring import Format, Receipt, column_names, score_shard, shard_key
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.pieces import Piece, copy_csv
from pdt.storage.shards import Shard
from pdt.storage.work import Work
from pdt_tasks.policy import step

PARTS = "parts"
COPIES = "copies"


@dataclass(frozen=True)
class Scored:
    """``folder`` holds a shard's files, which ``receipt`` lists."""

    folder: Location
    receipt: Receipt
    reused: bool

    @property
    def answers(self) -> Location:
        return self.folder / "answers"


@step("Split a CSV file", "Split {piece.file.name}")
def split_csv(model: Location, piece: Piece, target: Location) -> Piece:
    copy_csv(piece, target, column_names(_load(model)))
    return replace(piece, copy=target)


@step("Decide", "Decide {name}")
def decide_shard(
    model: Location, shard: Shard, name: str, work: Work, file_format: Format, grades: bool
) -> Scored:
    """Sampling, reducing and deciding are one task, so a shard's draws never exist at once."""
    scorer = Examiner(_load(model)) if grades else _load(model)
    try:
        folder = work.at(PARTS, shard_key(scorer, shard, model.name, file_format, grades))
        if saved.exists(folder):
            return Scored(folder, saved.load(folder), reused=True)
        scored = Scored(folder, score_shard(scorer, shard, folder, file_format), reused=False)
    except InputError as error:
        raise InputError(f"deciding {name} failed: {error}") from error
    except OSError as error:
        raise PdtError(f"deciding {name} failed: {error}") from error
    if grades:
        saved.save(scorer.answers, scored.answers)
    saved.save(scored.receipt, folder)
    return scored


@lru_cache(maxsize=1)
def _load(model: Location) -> Any:
    """The location is named by its content, so what it holds never changes."""
    return saved.load(model)
