"""A dataset of decisions: its manifest, and the files that are published together."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from pdt.decisions.rule import OK
from pdt.errors import InputError
from pdt.pipeline.run import Run
from pdt.pipeline.score import COPIES, PARTS, Scored, load_scorer
from pdt.pipeline.shard import MOST_NAMED, Ids
from pdt.release import RELEASE
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import DECISIONS, MANIFEST, TERMS, Output
from pdt.storage.work import prune


@dataclass(frozen=True)
class Manifest:
    """What a dataset of decisions holds, and where it came from.

    ``statuses`` counts rows by status, and ``drifted`` those outside the range seen in training.
    ``drifted_ids`` names the first few of them, and ``code`` the files that the scorer keeps.
    """

    rows: int
    decided: int
    statuses: dict[str, int]
    drifted: int
    shards: int
    reused_shards: int
    provenance: dict[str, str]
    drifted_ids: list[Ids] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, shards: Sequence[Scored], provenance: Mapping[str, str]) -> "Manifest":
        statuses = sum((Counter(shard.receipt.statuses) for shard in shards), Counter[str]())
        now = datetime.now(UTC).isoformat(timespec="seconds")
        scorer = load_scorer(shards[0].model) if shards else None
        return cls(
            rows=statuses.total(),
            decided=statuses[OK],
            statuses=dict(statuses.most_common()),
            drifted=sum(shard.receipt.n_drifted for shard in shards),
            shards=len(shards),
            reused_shards=sum(shard.reused for shard in shards),
            provenance={**provenance, "pdt": RELEASE, "published": now},
            drifted_ids=[ids for shard in shards for ids in shard.receipt.drifted_ids][:MOST_NAMED],
            warnings=list(getattr(scorer, "warnings", ())),
            code=saved.code_files(scorer),
        )

    @property
    def failures(self) -> dict[str, int]:
        return {status: count for status, count in self.statuses.items() if status != OK}


def publish_scored(
    output: Output, shards: list[Scored], model: Location, run: Location, rows: Location
) -> Manifest:
    """Publish what ``model``, the job's copy of ``run``, decided for ``rows``."""
    manifest = Manifest.of(shards, {"run": str(run), "model": model.name, "rows": str(rows)})
    if manifest.decided < manifest.rows / 2:
        reasons = "; ".join(f"{why} ({count:,})" for why, count in manifest.failures.items())
        raise InputError(
            f"only {manifest.decided:,} of {manifest.rows:,} rows could be decided, so nothing "
            f"was published: {reasons}"
        )
    publish_with(output, terms_of(model), shards, manifest)
    output.work.expire([model, *(shard.folder for shard in shards)])
    return manifest


def terms_of(model: Location) -> dict[str, bytes]:
    """Keep the loss with the decisions, which may outlive their run."""
    run = load_scorer(model)
    files = saved.pack((run.columns, run.loss)) if isinstance(run, Run) else {}
    return {f"{TERMS}/{name}": content for name, content in files.items()}


def publish_with(
    output: Output, files: Mapping[str, Location | bytes], shards: list[Scored], manifest: Manifest
) -> None:
    # Parts are named by content. A reader caught between two versions fails; it never mixes them.
    parts = {
        "/".join(
            filter(None, [DECISIONS, partition, f"part-{i:05}-{shard.folder.name[:12]}-{name}"])
        ): shard.folder / name
        for i, shard in enumerate(shards)
        for name, partition in shard.receipt.parts.items()
    }
    listing = json.dumps(asdict(manifest), indent=2, ensure_ascii=False).encode()
    output.publish({**files, **parts, MANIFEST: listing})
    prune(output.work.root / PARTS, keep={shard.folder.name for shard in shards})
    prune(output.work.root / COPIES)
