"""The simulator flow, for ``pdt amortize``."""
