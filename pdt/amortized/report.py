"""What a policy's report says, and its text and page."""

from dataclasses import dataclass

from pdt.evaluation.results import ConfidenceInterval
from pdt.report.content import Document
from pdt.report.formatting import gain_in_percent, gain_in_units, numbers
from pdt.report.tables import Table, counts_table
from pdt.report.text import fact_lines, inline, opening, paragraphs, table_lines


@dataclass(frozen=True)
class CostBand:
    """Simulations of similar predicted cost."""

    n_rows: int
    predicted: float
    realised: ConfidenceInterval


@dataclass(frozen=True)
class CostCurves:
    """The expected ``costs`` of a few simulations, at ``actions`` along an axis."""

    axis: str
    discrete: bool
    actions: tuple[float, ...]
    costs: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class PolicyReport(Document):
    """A policy on simulations that it did not learn from. Costs are means over those.

    ``gain`` is the cost of the best action that ignores the data, less the realised cost.
    ``has_unseen_risk`` tells whether these figures miss large costs just beyond the simulations.
    """

    verdict: str
    method: str
    actions: str
    judged_on: str
    n_rows: int
    realised_cost: float
    predicted_cost: float
    constant_action: str
    constant_cost: float
    gain: ConfidenceInterval
    has_unseen_risk: bool
    bands: tuple[CostBand, ...]
    curves: CostCurves
    notes: tuple[str, ...]
    counts: dict[str, int]

    def cost_table(self) -> Table:
        costs = numbers([self.realised_cost, self.predicted_cost, self.constant_cost])
        gains = gain_in_units(self.gain), gain_in_percent(self.gain, self.constant_cost)
        return Table(
            ("Decisions", "Cost", "The policy's gain [95% interval]", "As % of rival's cost"),
            (
                ("policy, realised", costs[0], "", ""),
                ("policy, predicted", costs[1], "", ""),
                ("best constant", costs[2], *gains),
            ),
        )

    def to_html(self) -> str:
        """Return one self-contained page."""
        from pdt.report.page import fill
        from pdt.report.plots import cost_curves_plot, forecast_plot

        bands, curves = self.bands, self.curves
        plots = {
            "forecast": forecast_plot([b.predicted for b in bands], [b.realised for b in bands]),
            "curves": cost_curves_plot(
                curves.actions, curves.costs, curves.axis, discrete=curves.discrete
            ),
        }
        rivals = {"best constant": (self.constant_cost, self.gain)}
        return fill("policy", rivals, report=self, plots=plots)

    def __str__(self) -> str:
        facts = {
            "Judged on": f"{self.n_rows:,} {self.judged_on}",
            "Actions": f"{self.actions}; the best constant is {self.constant_action}",
            "Method": self.method,
            "Counts": inline(counts_table(self.counts).rows),
        }
        costs = table_lines(self.cost_table())
        return paragraphs(opening(self.verdict, self.notes), costs, fact_lines(facts.items()))

    def __repr__(self) -> str:
        return str(self)
