"""A report as one screen of plain text."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping

from pdt.evaluation.results import Comparison, Detail
from pdt.models.diagnostics import Diagnostics
from pdt.report import phrases, tables
from pdt.report.content import Content

WIDTH = 100
_LABEL_WIDTH = 13
_MOST_CANDIDATES = 3
_MOST_WARNINGS = 3


def render_text(report: Content) -> str:
    """Return the report's main points."""
    risks = (_risks(title, comparison) for title, comparison in tables.comparisons(report).items())
    return paragraphs(opening(report.verdict, report.notes), *risks, fact_lines(_facts(report)))


def paragraphs(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def opening(verdict: str, notes: Iterable[str]) -> list[str]:
    """The verdict and each note stay whole, however long."""
    return [_one_line(verdict), *(f"- {_one_line(note)}" for note in notes)]


def fact_lines(facts: Iterable[tuple[str, str]]) -> list[str]:
    return [line for label, fact in facts for line in _labelled(label, fact)]


def inline(rows: Iterable[tables.Row]) -> str:
    return ", ".join(" ".join(row) for row in rows)


def table_lines(table: tables.Table) -> list[str]:
    """Return the header and the rows in aligned columns."""
    rows = [tuple(map(_one_line, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _risks(title: str, comparison: Comparison) -> list[str]:
    lines = table_lines(tables.risk_table(comparison))
    return [f"{title}: {tables.sample_size(comparison)}", *(f"  {line}" for line in lines)]


def _facts(report: Content) -> Iterator[tuple[str, str]]:
    yield "Loss", report.loss
    yield "Method", report.method
    yield "Chosen", _chosen(report.chosen)
    if report.detail:
        yield from _detail(report.detail)
    yield "Counts", inline(tables.counts_table(report.counts).rows)
    if report.fits:
        yield from _fits(report.fits)


def _chosen(chosen: Mapping[str, float]) -> str:
    rows = tables.chosen_table(chosen).rows
    leaders = inline(rows[:_MOST_CANDIDATES])
    n_others = len(rows) - _MOST_CANDIDATES
    return f"{leaders}, and {n_others} more" if n_others > 0 else leaders


def _detail(detail: Detail) -> Iterator[tuple[str, str]]:
    if detail.movement.share_moved:
        yield "Movement", inline(tables.movement_table(detail.movement).rows)
        if gains := [row[-1] for row in tables.size_table(detail.by_size).rows]:
            yield "By size", f"gain over the plug-in, small rows to large: {', '.join(gains)}"
    yield "Predictive", phrases.calibration_summary(detail.calibration)


def _fits(fits: Mapping[str, Diagnostics]) -> Iterator[tuple[str, str]]:
    yield "Fits", phrases.convergence(fits)
    warnings = phrases.shared_warnings(fits)
    for warning in warnings[:_MOST_WARNINGS]:
        yield "Warning", f"{warning.text} ({warning.who})"
    if len(warnings) > _MOST_WARNINGS:
        yield "", f"and {len(warnings) - _MOST_WARNINGS} more, in the HTML and JSON reports"


def _labelled(label: str, fact: str) -> list[str]:
    """Return at most two lines, and none for an empty fact."""
    return textwrap.wrap(
        _one_line(fact),
        WIDTH,
        initial_indent=label.ljust(_LABEL_WIDTH),
        subsequent_indent=" " * _LABEL_WIDTH,
        break_on_hyphens=False,
        max_lines=2,
    )


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
