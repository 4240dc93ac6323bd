"""The release's number, readable even where the package is not installed."""

RELEASE = "0.1.0"
