"""The tasks that publish a result, all of it or none."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from pdt.amortized.report import PolicyReport
from pdt.errors import InputError
from pdt.findings import Findings
from pdt.grading import grade
from pdt.release import RELEASE
from pdt.report.content import Report
from pdt.report.verdict import write_report
from pdt.rule import OK
from pdt.run import Run
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import DECISIONS, MANIFEST, MODEL, TERMS, Output
from pdt.storage.work import prune
from pdt_tasks.policy import step
from pdt_tasks.scoring import COPIES, PARTS, Scored
from pdt_tasks.training import Fitted, Staged, Trained, fit_name


@dataclass(frozen=True)
class Manifest:
    """What a dataset of decisions holds, and where it came from.

    ``statuses`` counts rows by status, and ``drifted`` those outside the range seen in training.
    """

    rows: int
    decided: int
    statuses: dict[str, int]
    drifted: int
    shards: int
    reused_shards: int
    provenance: dict[str, str]

    @classmethod
    def of(cls, shards: Sequence[Scored], provenance: Mapping[str, str]) -> "Manifest":
        statuses = sum((Counter(shard.receipt.statuses) for shard in shards), Counter[str]())
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(
            rows=statuses.total(),
            decided=statuses[OK],
            statuses=dict(statuses.most_common()),
            drifted=sum(shard.receipt.n_drifted for shard in shards),
            shards=len(shards),
            reused_shards=sum(shard.reused for shard in shards),
            provenance={**provenance, "pdt": RELEASE, "published": now},
        )

    @property
    def failures(self) -> dict[str, int]:
        return {status: count for status, count in self.statuses.items() if status != OK}


@step("Write the report", retries=0)
def report_on(
    staged: Staged, fits: list[Fitted], trained: Trained, shards: list[Scored], manifest: Manifest
) -> Report:
    study = staged.read_study()
    findings: Findings = saved.load(trained.findings)
    answers = [each for shard in shards for each in saved.load(shard.answers)]
    counts = staged.counts | {"rows decided": manifest.decided}
    counts |= {f"rows not decided: {why}": n for why, n in manifest.failures.items()}
    if manifest.drifted:
        counts["rows outside the training range"] = manifest.drifted
    diagnostics = {fit_name(each.index): saved.load(each.fit).diagnostics for each in fits}
    return write_report(
        findings,
        test=grade(study, answers, findings.best_constant),
        counts=counts,
        fits={} if study.has_stored_draws else diagnostics,
    )


@step("Publish the run", retries=0)
def publish_run(
    output: Output,
    model: Location,
    report: Report | PolicyReport,
    shards: list[Scored],
    manifest: Manifest,
    extras: Mapping[str, Location] | None = None,
) -> None:
    files: dict[str, Location | bytes] = {
        f"{MODEL}/{name}": model / name for name in model.listing()
    }
    files |= {"report.json": report.to_json().encode(), "report.html": report.to_html().encode()}
    _publish(output, {**files, **_terms(model), **(extras or {})}, shards, manifest)


@step("Publish the decisions", retries=0)
def publish_decisions(
    output: Output, shards: list[Scored], manifest: Manifest, model: Location | None = None
) -> None:
    """With the ``model`` that made them, the decisions can be evaluated later."""
    if manifest.decided < manifest.rows / 2:
        reasons = "; ".join(f"{why} ({count:,})" for why, count in manifest.failures.items())
        raise InputError(
            f"only {manifest.decided:,} of {manifest.rows:,} rows could be decided, so nothing "
            f"was published: {reasons}"
        )
    _publish(output, _terms(model) if model else {}, shards, manifest)


def _terms(model: Location) -> dict[str, bytes]:
    """Keep the loss with the decisions, which may outlive their run."""
    run = saved.load(model)
    files = saved.pack((run.columns, run.loss)) if isinstance(run, Run) else {}
    return {f"{TERMS}/{name}": content for name, content in files.items()}


def _publish(
    output: Output, files: Mapping[str, Location | bytes], shards: list[Scored], manifest: Manifest
) -> None:
    if len(types := {shard.receipt.types for shard in shards} - {""}) > 1:
        raise InputError(
            f"the input files differ in their types: ({') and ('.join(sorted(types))})"
        )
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
