"""The report that users hold, which shows itself as text or as a page."""

from dataclasses import dataclass

from pdt.report.content import Content
from pdt.report.text import render_text


@dataclass(frozen=True, repr=False)
class Report(Content):
    """Whether the correction helped, and what it is.

    ``held_out`` judges by cross-validation on rows that the model had not seen, and ``test`` by
    rows that nothing had seen. ``chosen`` gives each candidate's share of the decision.
    ``risk_by_prior_weight`` holds pairs of λ and held-out risk. ``counts`` counts rows and draws
    by what became of them. ``fits`` has the main fit first.
    """

    def to_html(self) -> str:
        """Return one self-contained page."""
        from pdt.report.page import render_page  # which imports Jinja and Matplotlib

        return render_page(self)

    def __repr__(self) -> str:
        return render_text(self)
