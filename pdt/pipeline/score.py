"""A shard's decisions, kept under the name of their content so that none is made twice."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pdt.errors import InputError, PdtError
from pdt.pipeline.grading import Examiner
from pdt.pipeline.shard import ID_HASHES, Format, Receipt, score_shard, shard_key
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work
from pdt.tables.listing import refuse_changes, stamps
from pdt.tables.repeats import Hashes
from pdt.tables.shards import Shard

PARTS = "parts"
COPIES = "copies"


@dataclass(frozen=True)
class Scored:
    """``folder`` holds a shard's files, which ``receipt`` lists. The scorer is at ``model``."""

    model: Location
    folder: Location
    receipt: Receipt
    reused: bool

    @property
    def answers(self) -> Location:
        return self.folder / "answers"

    def id_hashes(self) -> Hashes:
        return np.frombuffer((self.folder / ID_HASHES).read_bytes(), np.uint64)


def decide_once(
    model: Location, shard: Shard, name: str, work: Work, file_format: Format, grades: bool
) -> Scored:
    """Decide ``shard`` with the scorer at ``model``. With ``grades``, keep its test rows too."""
    scorer = Examiner(load_scorer(model)) if grades else load_scorer(model)
    try:
        before = stamps(piece.source for piece in shard.pieces)
        folder = work.at(PARTS, shard_key(scorer, shard, model.name, file_format, grades))
        if saved.exists(folder):
            return Scored(model, folder, saved.load(folder), reused=True)
        receipt, files = score_shard(scorer, shard, file_format)
        # The rows were read twice, and a later job must not find them under other rows' key.
        refuse_changes(before, stamps(before))
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda name: (folder / name).write_bytes(files[name]), files))
    except InputError as error:
        raise InputError(f"deciding {name} failed: {error}") from error
    except OSError as error:
        raise PdtError(f"deciding {name} failed: {error}") from error
    scored = Scored(model, folder, receipt, reused=False)
    if grades:
        saved.save(scorer.answers, scored.answers)
    saved.save(scored.receipt, folder)
    return scored


@lru_cache(maxsize=1)
def load_scorer(model: Location) -> Any:
    """The location is named by its content, so what it holds never changes."""
    return saved.load(model)
