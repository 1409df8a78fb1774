"""Parses saved replies of the REST API and of `az`."""

import msgspec

from flowx_rules import limits
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.run_history.records import RunPage, RunRecord


def parse_reply(text: str, name: str) -> RunPage:
    """Parse a page, a bare array of runs or a single run. `name` is for the error."""
    # Decoding allocates for each container, however little text it has, so they are counted first.
    if text.count("{") + text.count("[") > limits.HISTORY_FILE_CONTAINERS:
        raise FlowxError(f"{name}: more than the limit of {limits.HISTORY_FILE_CONTAINERS:,} JSON objects and arrays")
    try:
        if text.lstrip().startswith("["):
            return RunPage(msgspec.json.decode(text, type=list[RunRecord], strict=False))
        if "value" in msgspec.json.decode(text, type=dict[str, msgspec.Raw]):
            return msgspec.json.decode(text, type=RunPage, strict=False)
        return RunPage([msgspec.json.decode(text, type=RunRecord, strict=False)])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise FlowxError(f"{name}: not a complete JSON list of runs: {error}") from None
