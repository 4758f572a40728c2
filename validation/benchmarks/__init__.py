"""Speed and memory beside other programs, on generated data."""
