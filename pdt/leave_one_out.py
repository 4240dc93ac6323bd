"""A documented import path: ``from pdt.leave_one_out import leave_one_out``."""

from pdt.forecasts.leave_one_out import leave_one_out

__all__ = ["leave_one_out"]
