"""Models: anything that can be fitted to rows and then sample their outcomes."""
