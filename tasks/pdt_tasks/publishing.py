"""The tasks that publish a result, all of it or none."""

from collections.abc import Mapping

from pdt.amortized.report import PolicyReport
from pdt.learning.findings import Findings
from pdt.pipeline.grading import grade
from pdt.pipeline.publish import Manifest, publish_scored, publish_with, terms_of
from pdt.pipeline.score import Scored
from pdt.report.content import Report
from pdt.report.verdict import write_report
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import MODEL, Output
from pdt_tasks.policy import step
from pdt_tasks.training import Fitted, Staged, Trained, fit_name

publish_decisions = step("Publish the decisions", retries=0)(publish_scored)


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
    publish_with(output, {**files, **terms_of(model), **(extras or {})}, shards, manifest)
