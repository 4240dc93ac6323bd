"""The ways to learn an expected cost. Only the ``train_`` modules and ``npe`` need torch."""
