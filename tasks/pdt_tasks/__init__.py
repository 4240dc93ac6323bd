"""Prefect tasks. Each reads, calls ``pdt`` and writes; they pass locations, not arrays."""
