"""Better decisions from approximate Bayesian predictions."""

from pdt.errors import FitError, InputError, PdtError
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
from pdt.sorting import quantiles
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
    "fit",
    "leave_one_out",
    "load",
    "quantiles",
    "read_draws",
]
