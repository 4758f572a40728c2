"""Coverage of intervals and size of tests, measured on generated data."""
