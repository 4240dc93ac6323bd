"""What the papers' experiments need beyond a user's run: synthetic tables, sweeps and panels."""
