"""The results of the bootstrap, the permutation test, cross-validation and tuning."""
