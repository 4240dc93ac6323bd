"""The tasks that publish a result, all of it or none."""

from collections.abc import Mapping

from pdt.amortized.report import PolicyReport
from pdt.pipeline.publish import Manifest, publish_scored, publish_with, terms_of
from pdt.pipeline.score import Scored
from pdt.pipeline.steps import Predicted, Staged, Trained
from pdt.pipeline.train import report_on
from pdt.report.report import Report
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.publishing import MODEL, Output
from pdt_tasks.policy import step

publish_decisions = step("Publish the decisions", retries=0)(publish_scored)


@step("Write the report", retries=0)
def write_report(
    staged: Staged,
    predictions: list[Predicted],
    trained: Trained,
    shards: list[Scored],
    manifest: Manifest,
) -> Report:
    answers = [each for shard in shards for each in saved.read(shard.answers, list)]
    counts = {"rows decided": manifest.decided}
    counts |= {f"rows not decided: {why}": n for why, n in manifest.failures.items()}
    if manifest.drifted:
        counts["rows outside the training range"] = manifest.drifted
    return report_on(staged, predictions, trained, answers, counts)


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
