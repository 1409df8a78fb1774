"""Runs one pull."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from azure.core.credentials import TokenCredential

from flowx_rules.common.files import lock_directory
from flowx_rules.pull.connection import Connection
from flowx_rules.pull.data_factory import FactorySource
from flowx_rules.pull.fabric import FabricSource
from flowx_rules.pull.output_directory import OutputDirectory
from flowx_rules.pull.source import Period, Source
from flowx_rules.pull.targets import Target
lazy from flowx_rules.pull.run_filter import RunFilter
lazy from flowx_rules.pull.runs import RunCounts, pull_runs


class PullResult(NamedTuple):
    file_count: int
    run_counts: RunCounts | None


def pull_target(target: Target, directory: Path, credential: TokenCredential, run_days: int = 0) -> PullResult:
    """Write the definitions of `target` to `directory`, and add the runs of the last `run_days` days."""
    output = OutputDirectory(directory, target.id)
    connection = Connection(target, credential)
    source: Source = FabricSource(connection) if target.platform == "fabric" else FactorySource(connection)
    with lock_directory(output.state_path):
        downloads = source.list_downloads()
        files = output.download_files(downloads)
        output.replace_files(files)
        run_counts = None
        if run_days:
            now = datetime.now(UTC)
            period = Period(now - timedelta(days=run_days), now)
            run_counts = pull_runs(source, RunFilter(directory), output.state_path / "runs", period)
        output.finish_pull()
    return PullResult(len(files), run_counts)
