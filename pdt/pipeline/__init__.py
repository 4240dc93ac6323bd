"""Train, score and follow up, as plain functions that the flows' tasks wrap."""
