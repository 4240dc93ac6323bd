"""A report's tables as strings, for the text, the page and the flows to lay out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pdt.evaluation.results import Comparison, ConfidenceInterval, Movement, SizeBand
from pdt.models.diagnostics import Diagnostics
from pdt.report.content import Content
from pdt.report.formatting import (
    counted,
    gain_in_percent,
    gain_in_units,
    measure,
    number,
    numbers,
    percent,
    share_of,
)

Row = tuple[str, ...]

_CONVERGED = {True: "yes", False: "no", None: "unknown"}


@dataclass(frozen=True)
class Table:
    """Rows of strings under a header. The first column names the row."""

    header: Row
    rows: tuple[Row, ...]

    def records(self) -> list[dict[str, str]]:
        """Return one dictionary a row, as Prefect's table artifacts and pandas take them."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]


def comparisons(report: Content) -> dict[str, Comparison]:
    """Return the comparisons that the report has, by title, with the stronger evidence first."""
    titled = {"Test": report.test, "Held out": report.held_out}
    return {title: comparison for title, comparison in titled.items() if comparison}


def rivals(comparison: Comparison) -> dict[str, tuple[float, ConfidenceInterval]]:
    """Return each rival's risk, and the gain over it."""
    return {
        "plug-in": (comparison.plug_in_risk, comparison.gain_over_plug_in),
        "best constant": (comparison.constant_risk, comparison.gain_over_constant),
    }


def sample_size(comparison: Comparison) -> str:
    rows = counted(comparison.n_rows, "row")
    if comparison.n_groups == comparison.n_rows:
        return rows
    return f"{rows} in {counted(comparison.n_groups, 'group')}"


def risk_table(comparison: Comparison) -> Table:
    """Return PDT's risk, then each rival's with PDT's gain over it."""
    others = rivals(comparison)
    ours, *theirs = numbers([comparison.risk, *(risk for risk, _ in others.values())])
    rows = (
        (name, shown, gain_in_units(gain), gain_in_percent(gain, risk))
        for (name, (risk, gain)), shown in zip(others.items(), theirs, strict=True)
    )
    return Table(
        ("Decisions", "Risk", "PDT's gain [95% interval]", "As % of rival's risk"),
        (("PDT", ours, "", ""), *rows),
    )


def chosen_shares(chosen: Mapping[str, float]) -> dict[str, float]:
    """Return the candidates that have a share of the decision, largest first."""
    ranked = sorted(chosen.items(), key=lambda item: -item[1])
    # A share found by subtracting the others from 1 can be mere rounding error.
    return {name: share for name, share in ranked if share > 1e-9}


def chosen_table(chosen: Mapping[str, float]) -> Table:
    rows = ((name, percent(share)) for name, share in chosen_shares(chosen).items())
    return Table(("Candidate", "Share"), tuple(rows))


def movement_table(movement: Movement) -> Table:
    rows = (
        ("rows moved", percent(movement.share_moved)),
        ("mean move", number(movement.mean, signed=True)),
        ("median distance", number(movement.median_size)),
        ("largest distance", number(movement.largest)),
    )
    return Table(("Measure", "Value"), rows)


def size_table(bands: Sequence[SizeBand]) -> Table:
    edges = numbers([edge for band in bands for edge in (band.low, band.high)], digits=3)
    rows = (
        (
            low if low == high else f"{low} to {high}",
            f"{band.n_rows:,}",
            *numbers([band.risk, band.plug_in_risk]),
            percent(share_of(band.plug_in_risk - band.risk, band.plug_in_risk), signed=True),
        )
        for band, low, high in zip(bands, edges[::2], edges[1::2], strict=True)
    )
    return Table(("Predicted size", "Rows", "PDT's risk", "Plug-in's risk", "Gain"), tuple(rows))


def counts_table(counts: Mapping[str, int]) -> Table:
    return Table(("What", "Count"), tuple((name, f"{count:,}") for name, count in counts.items()))


def fits_table(fits: Mapping[str, Diagnostics]) -> Table:
    """Return a row for each fit, with a column for each measure that any of them has."""
    measured = list(dict.fromkeys(name for fit in fits.values() for name in fit.measures))
    rows = (
        (
            name,
            fit.algorithm,
            _CONVERGED[fit.converged],
            ", ".join(map(str, fit.seeds)),
            *(measure(fit.measures[each]) if each in fit.measures else "" for each in measured),
        )
        for name, fit in fits.items()
    )
    return Table(("Fit", "Algorithm", "Converged", "Seeds", *measured), tuple(rows))
