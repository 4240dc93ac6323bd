"""The few lines that a command prints at its end."""

import json
from collections.abc import Iterator

from pdt.amortized.report import PolicyReport
from pdt.errors import PdtError
from pdt.pipeline.publish import Manifest
from pdt.pipeline.shard import name_row
from pdt.report import tables
from pdt.report.phrases import warnings_of
from pdt.report.report import Report
from pdt.report.text import table_lines
from pdt.storage.publishing import DECISIONS, MANIFEST, Output


def of_training(report: Report, output: Output) -> str:
    lines = ["", report.verdict, *report.notes]
    lines += [f"Warning: {warning}" for warning in warnings_of(report.fits)]
    for title, comparison in list(tables.comparisons(report).items())[:1]:
        lines += ["", f"{title} risk on {tables.sample_size(comparison)} ({report.loss})"]
        lines += table_lines(tables.risk_table(comparison))
    lines += [f"{n:,} {what}" for what, n in report.counts.items() if ": " in what]
    manifest = ((output.current() or output.root) / MANIFEST).read_bytes()
    lines += _on_drift(Manifest(**json.loads(manifest)))
    return "\n".join([*lines, "", where(output, DECISIONS), where(output, "report.html")])


def of_amortizing(report: PolicyReport, output: Output) -> str:
    current = output.current() or output.root
    names = [name for name in (DECISIONS, "report.html") if (current / name).exists()]
    return "\n".join(["", str(report), "", *(where(output, name) for name in names)])


def of_scoring(manifest: Manifest, output: Output) -> str:
    lines = ["", f"Decided {manifest.decided:,} of {manifest.rows:,} rows."]
    lines += [f"  {count:,} have no decision: {why}" for why, count in manifest.failures.items()]
    lines += _on_drift(manifest)
    lines += [f"Warning: {warning}" for warning in manifest.warnings]
    if manifest.code:
        lines.append(f"The run keeps code, which scoring runs: {', '.join(manifest.code)}")
    return "\n".join([*lines, where(output, DECISIONS)])


def _on_drift(manifest: Manifest) -> Iterator[str]:
    if manifest.drifted:
        yield f"  {manifest.drifted:,} show drift: they lie outside the training range"
        yield from (f"    {name_row(ids)}" for ids in manifest.drifted_ids)
        if 0 < len(manifest.drifted_ids) < manifest.drifted:
            yield "    and others, which the column drifted marks"


def where(output: Output, name: str) -> str:
    current = output.current()
    place = output.public(name) if output.root.is_local or current is None else current / name
    return f"{name.partition('.')[0].capitalize() + ':':<11}{place}"


def of_failure(error: Exception) -> str | None:
    """Return the message for a failure that is not a bug of ours."""
    if isinstance(error, PdtError | OSError):
        return f"Error: {error}"
    import httpx

    if isinstance(error, httpx.HTTPStatusError):
        answer = f"{error.response.status_code} {error.response.reason_phrase}"
        needs_login = error.response.status_code in (401, 403)
        advice = "; check PREFECT_API_AUTH_STRING or PREFECT_API_KEY" * needs_login
        return f"Error: the Prefect server answered {answer}{advice}"
    if type(error).__module__.partition(".")[0] in ("httpx", "httpcore", "websockets"):
        return f"Error: the Prefect server stopped answering: {error!r}"
    return None
