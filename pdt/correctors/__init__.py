"""Correctors: small functions from a row's summary to its decision, and how they are learned."""
