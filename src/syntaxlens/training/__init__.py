"""Runs, checkpoints, the trainers and their kernels."""
