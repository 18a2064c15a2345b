"""Data, trainers and evaluation for the paper's networks."""
