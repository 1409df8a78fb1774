"""A pytest plugin. With `--rule-coverage`, the run fails if a built-in rule derives no row in any test."""

import pytest

from flowx_rules.datalog import fixpoint, load_program
from flowx_rules.rule_loader import read_built_in_rules

fired_positions = set()


def pytest_addoption(parser):
    parser.addoption("--rule-coverage", action="store_true", help="fail if a built-in rule fires in no test")


def pytest_configure(config):
    if not config.getoption("--rule-coverage"):
        return
    derive_new_rows = fixpoint._RuleEvaluator.derive_new_rows

    def record_rule(evaluator, *arguments):
        rows = derive_new_rows(evaluator, *arguments)
        if evaluator.profile.fired:
            fired_positions.add((evaluator.rule.file, evaluator.rule.span.start))
        return rows

    fixpoint._RuleEvaluator.derive_new_rows = record_rule


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    fired_positions.update(map(tuple, getattr(node, "workeroutput", {}).get("fired_positions", ())))


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workeroutput"):
        config.workeroutput["fired_positions"] = list(fired_positions)
    elif config.getoption("--rule-coverage") and list_unfired_rules():
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    for rule in list_unfired_rules() if config.getoption("--rule-coverage") else ():
        terminalreporter.write_line(f"UNFIRED {rule.span} {rule.head.name}", red=True)


def list_unfired_rules():
    rules = load_program(list(read_built_in_rules().values())).rules
    return [rule for rule in rules if (rule.file, rule.span.start) not in fired_positions]
