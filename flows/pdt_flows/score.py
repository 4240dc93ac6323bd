"""The scoring flow: files -> shards -> sample, reduce and decide × shards -> publish."""

import datetime
import uuid
from pathlib import Path
from typing import Any

from prefect.futures import PrefectFuture

from pdt.pipeline.checks import check_rows
from pdt.pipeline.publish import Manifest
from pdt.pipeline.run import reads_stored_draws
from pdt.pipeline.score import COPIES, Scored, load_scorer
from pdt.pipeline.shard import Format
from pdt.storage.location import Location
from pdt.storage.publishing import SCORE_NAMES, Output
from pdt.storage.work import Work
from pdt.tables.listing import one_version
from pdt.tables.pieces import Piece
from pdt.tables.shards import find_files, plan_shards
from pdt_flows.artifacts import show_manifest
from pdt_flows.config import JobConfig
from pdt_flows.config_file import read_job_settings
from pdt_flows.names import after_file
from pdt_flows.policy import job_flow
from pdt_flows.runtime.pool import Pool, task_pool
from pdt_flows.runtime.progress import stage
from pdt_flows.scorers import find_scorer
from pdt_tasks.publishing import publish_decisions
from pdt_tasks.scoring import decide_shard, split_csv


@job_flow("pdt-score", after_file("Score", "rows"))
def score(
    run: str,
    rows: str,
    out: str,
    date: datetime.date | None = None,
    keep: list[str] | None = None,
    file_format: Format = "parquet",
    config: str | None = None,
    overrides: list[str] | None = None,
) -> Manifest:
    """Decide `rows` with a trained `run`. A `config` only says which cluster to use."""
    settings = read_job_settings(Path(config) if config else None, overrides or ())
    output = Output(Location.of(out), date)
    return run_scoring(
        settings, Location.of(run), Location.of(rows), output, keep or [], file_format
    )


def run_scoring(
    config: JobConfig,
    run: Location,
    rows: Location,
    output: Output,
    keep: list[str],
    file_format: Format,
) -> Manifest:
    with output.claimed(SCORE_NAMES), task_pool(config.without_gpu()) as pool:
        pool.check_workers(rows, writable=output.work.root)
        # Workers read a copy, so the run may be published again while this job goes on.
        model = output.work.put("scorers", find_scorer(run, rows, output, keep))
        shards = decide_rows(
            pool, model, rows, output.work, file_format=file_format, dated=bool(output.day)
        )
        with stage("Publish"):
            manifest = publish_decisions(output, shards, model, run, rows)
            show_manifest(manifest)
    return manifest


def decide_rows(
    pool: Pool,
    model: Location,
    rows: Location,
    work: Work,
    *,
    file_format: Format = "parquet",
    grades: bool = False,
    dated: bool = False,
    made_by: PrefectFuture[Any] | None = None,
) -> list[Scored]:
    """Decide all of ``rows`` with the scorer saved at ``model``, a shard to a task.

    With ``grades`` they are the rest of a training table, which is checked and may have none.
    """
    with one_version(rows):
        files = _with_copies(pool, model, find_files(rows), work)
        whole_groups = reads_stored_draws(load_scorer(model))
        shards = plan_shards(files, whole_groups=whole_groups, dated=dated)
        tasks = (
            pool.submit_after(made_by, decide_shard, model, shard, name, work, file_format, grades)
            for shard in shards
            for name in [shard.name.replace(rows.name, "the table") if grades else shard.name]
        )
        scored = pool.gather("Decide", tasks, len(shards))
        if not grades:
            with stage("Check the ids"):
                check_rows(rows, shards, scored)
    return scored


def _with_copies(pool: Pool, model: Location, files: list[Piece], work: Work) -> list[Piece]:
    if not (large := [piece for piece in files if piece.needs_copy]):
        return files
    copies = [work.at(COPIES, f"{uuid.uuid4().hex}.parquet") for _ in large]
    splits = (pool.submit(split_csv, model, *pair) for pair in zip(large, copies, strict=True))
    split = dict(zip(large, pool.gather("Split large files", splits, len(large)), strict=True))
    return [split.get(piece, piece) for piece in files]
