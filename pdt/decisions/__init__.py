"""Losses, summaries of forecasts, constraints and the finished decision rule."""
