"""Print the agreement table: ``python -m validation.agreement``. Any disagreement exits with 1."""

import sys

from validation.agreement.cases import all_cases
from validation.agreement.report import report

if __name__ == "__main__":
    table, wrong = report(all_cases())
    print(table)
    sys.exit("\n".join(wrong) or 0)
