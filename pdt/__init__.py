"""Better decisions from approximate Bayesian predictions."""

from pdt import amortized
from pdt.errors import FitError, InputError, PdtError
from pdt.follow_up import evaluate
from pdt.leave_one_out import leave_one_out
from pdt.losses import (
    AbsoluteLoss,
    CustomLoss,
    ImbalancedLoss,
    LinExLoss,
    Loss,
    SquaredLoss,
    TiltedLoss,
)
from pdt.maker import DecisionMaker, fit, load
from pdt.report.content import Report
from pdt.run import load_run
from pdt.sorting import quantiles
from pdt.storage.decisions import read_decisions
from pdt.storage.draw_files import read_draws

__all__ = [
    "AbsoluteLoss",
    "CustomLoss",
    "DecisionMaker",
    "FitError",
    "ImbalancedLoss",
    "InputError",
    "LinExLoss",
    "Loss",
    "PdtError",
    "Report",
    "SquaredLoss",
    "TiltedLoss",
    "amortized",
    "evaluate",
    "fit",
    "leave_one_out",
    "load",
    "load_run",
    "quantiles",
    "read_decisions",
    "read_draws",
]
