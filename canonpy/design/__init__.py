"""From a formula and a table to labelled arrays and moments. The only importer of patsy."""
