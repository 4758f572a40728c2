"""Labels for the core's output, and the summaries made from it."""
