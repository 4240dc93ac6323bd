"""Decisions for simulators: the best action for each observation, with no likelihood."""

from pdt.amortized.actions import Box, Choices, Interval
from pdt.amortized.fitting import fit
from pdt.amortized.policy import Policy, load
from pdt.amortized.simulating import simulate
from pdt.amortized.simulations import Simulations

__all__ = ["Box", "Choices", "Interval", "Policy", "Simulations", "fit", "load", "simulate"]
