"""Better decisions from approximate Bayesian predictions."""

from pdt import amortized
from pdt.decisions.losses import (
    AbsoluteLoss,
    CustomLoss,
    ImbalancedLoss,
    LinExLoss,
    Loss,
    SquaredLoss,
    TiltedLoss,
)
from pdt.errors import FitError, InputError, PdtError
from pdt.forecasts.draw_files import read_draws
from pdt.forecasts.sorting import quantiles
from pdt.leave_one_out import leave_one_out
from pdt.maker import DecisionMaker, fit, load
from pdt.pipeline.follow_up import evaluate
from pdt.pipeline.outputs import read_decisions
from pdt.pipeline.run import load_run
from pdt.report.report import Report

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
