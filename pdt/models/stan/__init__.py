"""Stan programs as models."""
