"""Recorded pipeline and activity runs: REST replies, `az` output and Log Analytics exports."""

from flowx_rules.loaders.run_history.history import PULL_DIRECTORY, RecordedRun, RunHistory

__all__ = ["PULL_DIRECTORY", "RecordedRun", "RunHistory"]
