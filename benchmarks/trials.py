"""A learning problem reduced to summaries, so that it can be learned again and again cheaply."""

from dataclasses import dataclass

import numpy as np

from pdt.decisions.constraints import Feasible
from pdt.decisions.restricted import restrict
from pdt.decisions.rule import MAIN
from pdt.decisions.summary import Summary, summarise
from pdt.evaluation.evidence import Evidence
from pdt.learning.learner import Learner
from pdt.learning.one_fit import OneFit
from pdt.learning.scheme import Scheme
from pdt.pipeline import steps
from pdt.pipeline.job import GROUP
from pdt.pipeline.train import Runner, fit_and_predict
from pdt.report.verdict import write_report
from pdt.tables.cells import numbers


@dataclass(frozen=True)
class Trial:
    """``fresh`` has each fit's summary of new rows, whose ``outcomes`` are (n_rows, any number)."""

    scheme: Scheme
    predicted: dict[int, Evidence]
    probes: dict[int, Evidence]
    fresh: dict[int, Summary]
    outcomes: np.ndarray

    def run(self):
        """Return the true risk and the plug-in's, and what the report says with no test rows."""
        findings = self.scheme.learn(self.predicted, self.probes)
        decided, claim = findings.rule.decide(self.fresh), write_report(findings, self.scheme).gain
        loss = findings.rule.loss.for_rows(self.fresh[MAIN].costs)
        ours, theirs = (
            loss(self.outcomes, each[:, None]).mean(axis=1)
            for each in (decided.decision, decided.plug_in)
        )
        risk, plug_in = ours.mean(), theirs.mean()
        gain = 100 * (1 - risk / plug_in)
        smallest = np.argsort(self.fresh[MAIN].location)[: len(ours) // 4]
        return {
            "risk": risk,
            "plug-in": plug_in,
            "smallest quarter": ours[smallest].mean(),
            "gain": gain,
            "claimed": claim.value,
            "width": claim.high - claim.low,
            "covered": claim.low <= gain <= claim.high,
            "kept": not findings.rule.members,
        }


def summary_of(draws, loss):
    return summarise([draws], loss, np.zeros((len(draws), 0)), 20)


def evidence_of(draws, outcomes, loss, groups=None, feasible=Feasible()):  # noqa: B008
    groups = np.arange(len(draws)) if groups is None else groups
    censored = np.zeros(len(draws), dtype=bool)
    return Evidence(
        summary_of(draws, loss), outcomes.astype(float), censored, groups, loss, feasible
    )


def of_draws(draws, outcomes, fresh_draws, fresh_outcomes, loss, bounds=(None, None), step=None):
    """As ``pdt.fit`` would learn."""
    feasible = Feasible(*bounds, step)
    loss = restrict(loss, feasible)
    evidence = evidence_of(draws, outcomes, loss, feasible=feasible)
    fresh = {MAIN: summary_of(fresh_draws, loss)}
    return Trial(
        OneFit(Learner()), {MAIN: evidence}, {}, fresh, fresh_outcomes.reshape(len(fresh_draws), -1)
    )


def of_job(job, table, work):
    """As ``pdt run`` would learn. The fresh rows are the table's test rows."""
    staged = steps.stage_job(lambda: (job, table), work)
    predictions, test = fit_and_predict(Runner(), staged), staged.read_deciding()
    held_out, probes = zip(*(each.read() for each in predictions), strict=True)
    test = test[np.isfinite(numbers(test, job.columns.outcome)) & (test[GROUP] >= 0)]
    fresh = {
        fit: job.observe(job.posterior(each.fitted.read(), fit), fit, test).summary
        for fit, each in enumerate(predictions)
        if fit == MAIN or job.scheme.refits_decide
    }
    predicted = {fit: rows for fit, rows in enumerate(held_out) if len(rows)}
    outcomes = numbers(test, job.columns.outcome)[:, None]
    return Trial(job.scheme, predicted, dict(enumerate(probes)), fresh, outcomes)
