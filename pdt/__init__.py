"""Better decisions from approximate Bayesian predictions."""
