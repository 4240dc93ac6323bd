"""Smooth correctors: shifts, lines, curves and small networks, trained as one batch."""
