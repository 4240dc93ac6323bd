"""The release's number, readable even where the package is not installed."""

RELEASE = "0.2.0"
