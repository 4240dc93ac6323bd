"""What a model says of each row: draws, their files and their labels."""
