"""The report: whether the correction helped, as text, JSON and HTML."""
