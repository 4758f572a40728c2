"""The mathematics: arrays in, frozen dataclasses out, with NumPy and SciPy alone."""
