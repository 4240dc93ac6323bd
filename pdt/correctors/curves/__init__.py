"""Smooth correctors: shifts and curves, trained as one batch."""
