"""Every stored figure, by every route."""

import pytest

from validation.agreement.cases import NEEDS_STUDY_DATA, all_cases, can_run
from validation.agreement.compare import mismatches

RUNS = [
    pytest.param(
        case,
        route,
        id=f"{case.name}-{route}",
        marks=pytest.mark.skipif(not can_run(route), reason=NEEDS_STUDY_DATA),
    )
    for case in all_cases()
    for route in case.routes()
]


@pytest.mark.parametrize(("case", "route"), RUNS)
def test_every_figure_agrees(case, route):
    wrong = mismatches(case, case.model(route))
    assert not wrong, "\n".join(wrong)
