"""Score in the command's own process, where starting Prefect and Dask would take longer."""

import time
from contextlib import ExitStack

from pdt.errors import PdtError
from pdt.pipeline.checks import check_rows
from pdt.pipeline.publish import Manifest, publish_scored
from pdt.pipeline.run import reads_stored_draws
from pdt.pipeline.score import decide_once
from pdt.pipeline.shard import Format, Scorer, first_rows
from pdt.storage.location import Location
from pdt.storage.publishing import SCORE_NAMES, Output
from pdt.tables.listing import one_version
from pdt.tables.pieces import Piece
from pdt.tables.shards import find_files, plan_shards
from pdt_flows.config import Cluster, JobConfig
from pdt_flows.runtime.janitor import cleaned_up
from pdt_flows.runtime.progress import stage
from pdt_flows.runtime.server import configured_server

MOST_FILES = 100
MOST_ROWS = 300_000
MOST_SECONDS = 4
TRIAL_ROWS = 1024


def score_if_small(
    config: JobConfig,
    scorer: Scorer,
    run: Location,
    rows: Location,
    output: Output,
    file_format: Format,
) -> Manifest | None:
    """Publish what the flow would, or return None to leave the job to it.

    Whoever has set up a server or a cluster expects every job there. The flow also gets a shard
    that fails, since it tries again, and it reuses those that were finished.
    """
    if config.cluster != Cluster():
        return None
    with ExitStack() as job:
        with one_version(rows):
            if len(files := find_files(rows)) > MOST_FILES:
                return None
            whole_groups = reads_stored_draws(scorer)
            shards = plan_shards(files, whole_groups=whole_groups, dated=bool(output.day))
            n_rows = sum(piece.n_rows for shard in shards for piece in shard.pieces)
            if n_rows > MOST_ROWS or configured_server():
                return None
            job.enter_context(output.claimed(SCORE_NAMES))
            job.enter_context(cleaned_up())
            model = output.work.put("scorers", scorer)
            try:
                if n_rows > TRIAL_ROWS and n_rows * _seconds_a_row(scorer, files[0]) > MOST_SECONDS:
                    return None
                with stage("Decide"):
                    scored = [
                        decide_once(model, each, each.name, output.work, file_format, grades=False)
                        for each in shards
                    ]
            except PdtError:
                return None
            check_rows(rows, shards, scored)
        return publish_scored(output, scored, model, run, rows)


def _seconds_a_row(scorer: Scorer, piece: Piece) -> float:
    trial = first_rows(scorer, piece, TRIAL_ROWS)
    scorer.decide_chunk(trial[:1])  # which loads the model's code
    started = time.perf_counter()
    scorer.decide_chunk(trial)
    return (time.perf_counter() - started) / max(len(trial), 1)
