"""Tune, fit and read ridge CCA for 40 generated rows of 120 + 21 variables."""

import canonpy as cp

data = cp.datasets.simulate(40, [0.95, 0.8], n_x=120, n_y=21, rng=2)
model = cp.CCA(data.filter(like="y"), data.filter(like="x"))
print("These rows are generated, with two true pairs whose correlations are 0.95 and 0.8.\n")

tuning = model.tune([0.01, 0.1, 1, 10, 100], [0.01, 0.1, 1, 10, 100], cv=5, rng=0)
print(tuning.summary())

results = model.fit_regularized(tuning=tuning, n_pairs=3)
print(results.summary())

# Both of these repeat the tuning, so the choice of penalties does not flatter them.
print(results.cross_validate(cv=5, rng=1).summary())
print(results.permutation_test(99, rng=1).summary())
