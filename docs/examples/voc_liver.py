"""Relate exposure to ten volatile organic compounds to seven liver tests."""

import canonpy as cp

FORMULA = """albumin + alt + alp + ast + ggt + ldh + tb
    ~ dichlorobenzene + benzene + oxylene + mpxylene + ethylbenzene + mtbe + toluene
    + chloroform + tetrachloroethene + trichloroethene"""

print("These rows are generated. Their means and covariances equal those of an NHANES 1999-2000")
print("sample, so the results below equal that study's.\n")
print(cp.CCA.from_formula(FORMULA, cp.datasets.voc_liver()).fit().summary())
