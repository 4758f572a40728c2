"""Refitting: the bootstrap, permutation tests, cross-validation and tuning."""
