"""A shard's decisions, kept under the name of their content so that none is made twice."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pdt.errors import InputError, PdtError
from pdt.pipeline.grading import Examiner
from pdt.pipeline.shard import Format, Receipt, score_shard, shard_key
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work
from pdt.tables.shards import Shard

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


def decide_once(
    model: Location, shard: Shard, name: str, work: Work, file_format: Format, grades: bool
) -> Scored:
    """Decide ``shard`` with the scorer at ``model``. With ``grades``, keep its test rows too."""
    scorer = Examiner(load_scorer(model)) if grades else load_scorer(model)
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
def load_scorer(model: Location) -> Any:
    """The location is named by its content, so what it holds never changes."""
    return saved.load(model)
