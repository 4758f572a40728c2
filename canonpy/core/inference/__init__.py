"""Standard errors, intervals and tests by formula."""
