"""What a run shows in Prefect's UI."""

import re
from collections.abc import Iterable

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from pdt.pipeline.publish import Manifest
from pdt.report import tables
from pdt.report.follow_up import FollowUp
from pdt.report.report import Report


def show_report(report: Report) -> None:
    show_sentences("verdict", [report.verdict, *report.notes])
    for title, comparison in tables.comparisons(report).items():
        show_table(f"{title} risk", tables.risk_table(comparison))
    show_table("chosen correctors", tables.chosen_table(report.chosen))
    if report.fits:
        show_table("fits", tables.fits_table(report.fits))
    warnings = [f"{name}: {text}" for name, fit in report.fits.items() for text in fit.warnings]
    if warnings:
        show_sentences("fit warnings", warnings)


def show_manifest(manifest: Manifest) -> None:
    counts = {f"status: {status}": count for status, count in manifest.statuses.items()}
    show_table("rows", tables.counts_table({**counts, "drifted": manifest.drifted}))


def show_follow_up(report: FollowUp) -> None:
    show_sentences("evaluation", report.sentences)
    for table in report.tables():
        show_table(f"realised loss by {table.header[0]}", table)


def show_sentences(title: str, sentences: Iterable[str]) -> None:
    create_markdown_artifact("\n\n".join(map(_plain, sentences)), key=_key(title))


def show_table(title: str, table: tables.Table) -> None:
    create_table_artifact(table.records(), key=_key(title), description=_plain(title))


def _plain(text: str) -> str:
    """Every mark is escaped, so a column's name or Stan's message stays text."""
    return re.sub(r"([\\`*_\[\]<>#|&~!])", r"\\\1", text)


def _key(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower())
