"""Each folder under golden/ is a test. `make golden` rewrites what they expect."""

from pathlib import Path

import pytest

from flowx_rules.rule_tests.runner import find_cases, run_case

GOLDEN = Path(__file__).parent / "golden"


@pytest.mark.parametrize("case", find_cases(GOLDEN), ids=lambda case: case.relative_to(GOLDEN).as_posix())
def test_case(case):
    outcome = run_case(case)
    assert outcome.passed, "\n".join(outcome.format_lines())
    assert (case / "README.md").is_file(), "say why this answer is right"
