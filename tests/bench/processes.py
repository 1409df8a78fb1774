"""Times whole processes."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FLOWX_RULES = [sys.executable, "-m", "flowx_rules"]


class Cost(NamedTuple):
    seconds: float
    megabytes: int
    output: str = ""


def run_once(command, keep_output=False):
    """A process starts with its parent's peak memory, so a small one in between does the measuring."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "output")
        process = subprocess.run(
            [sys.executable, __file__, output, *command], capture_output=True, text=True, check=True
        )
        status, seconds, megabytes = json.loads(process.stdout)
        # 1 only means that there are findings.
        if status not in (0, 1) or "Traceback" in process.stderr:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{process.stderr}")
        return Cost(seconds, megabytes, output.read_text(encoding="utf-8") if keep_output else "")


def run_interleaved(commands, runs):
    """Return each command's best run. They are interleaved, so that load on the machine affects them equally."""
    rounds = [{label: run_once(command) for label, command in commands.items()} for _ in range(runs)]
    return {label: min(costs[label] for costs in rounds) for label in commands}


if __name__ == "__main__":
    with Path(sys.argv[1]).open("wb") as sink:
        start_time = time.perf_counter()
        exit_status = subprocess.call(sys.argv[2:], stdout=sink)
        elapsed = time.perf_counter() - start_time
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(json.dumps([exit_status, elapsed, peak // (2**20 if sys.platform == "darwin" else 2**10)]))
