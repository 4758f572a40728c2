"""Agreement with the stored output of Stata, SAS and R."""
