"""Polls rule files for changes."""

import time
from collections.abc import Callable, Iterator

from flowx_rules.datalog import RuleFile
from flowx_rules.errors import FlowxError

_POLL_SECONDS = 0.15


def watch_rule_files(read_rules: Callable[[], list[RuleFile]], current: list[RuleFile]) -> Iterator[None]:
    """Yield when the files differ from `current` and are stable for one poll, as an editor may save in steps."""
    reported: list[RuleFile] | str = current
    previous = reported
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            state: list[RuleFile] | str = read_rules()
        except FlowxError as error:
            state = str(error)
        if state == previous and state != reported:
            reported = state
            yield
        previous = state
