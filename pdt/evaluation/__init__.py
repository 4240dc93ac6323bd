"""Gains, intervals and calibration measures: numbers, and no sentences."""
