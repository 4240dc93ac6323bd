"""The papers' experiments, for ``pdt reproduce``."""
