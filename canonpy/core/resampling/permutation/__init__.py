"""The stepwise permutation test. `stepwise.test` is the place to start reading.

- `residuals` and `reduction`: the rows to rearrange, without the covariates and the earlier pairs.
- `moves`: the rearrangements, which are shuffles or changes of sign.
- `arrangements`, `links` and `null_mean`: the sets' association in each one, as a z score.
- `kernels` and `canonical`: the statistics that are made of those.
- `tally`: p-values, and stopping early.
- `familywise`: p-values for single variables.

The studentized statistics are our own. validation/calibration/permutation.py measures their level
and power.
"""
