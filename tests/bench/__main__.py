"""Measures time and peak memory through every interface. `make bench` runs it; docs/measurements.md has the method."""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path

from bench.generate import SHAPES, WIDE_SHAPES, generate_factory
from bench.history import write_history
from bench.processes import FLOWX_RULES, run_interleaved, run_once

from flowx_rules.common.formatting import format_table

ENDS = ("producer_pipeline", "producer_activity", "consumer_pipeline", "consumer_activity")


def build_commands(export, inventory, scratch):
    """Return each command's arguments, asking about the export's middle edge."""
    edges = inventory["lineage"]["data_edges"]
    first = inventory["pipelines"][0]["name"]
    edge = edges[len(edges) // 2] if edges else dict.fromkeys(ENDS, first)
    producer, consumer = edge["producer_pipeline"], edge["consumer_pipeline"]
    insights = json.dumps({"pipeline_insights": [{"pipeline": producer, "intent": "A benchmark."}]})
    formats = ("html", "csv", "mermaid", "dot", "openlineage", "xlsx")
    return {
        "derive": ["derive", export],
        "derive --no-code": ["derive", export, "--no-code"],
        "derive --engine compiled": ["derive", export, "--engine", "compiled"],
        "derive --engine pydatalog": ["derive", export, "--engine", "pydatalog"],
        "derive --format text": ["derive", export, "--format", "text"],
        "query": ["query", export, f"data_edge({json.dumps(producer)}, W, C, R, Kind, Key)"],
        "why": ["why", export, producer, consumer],
        "diff": ["diff", scratch / "metadata" / "inventory.json", export],
        "impact": ["impact", export, f"pipeline:{producer}"],
        **{name: [name, export] for name in ("order", "plan", "columns", "lint", "clones", "brief")},
        **{
            f"report {name}": ["report", export, "--format", name, "-o", scratch / f"report.{name}"] for name in formats
        },
        "enrich": ["enrich", "--output-dir", scratch, "--insights", insights],
        "rules check": ["rules", "check", Path(__file__).parents[2] / "rules"],
        "--help": ["--help"],
    }, (producer, consumer)


def measure_export(name, export, options, planted=None):
    """Print one export's figures. Returns False if the planted hand-offs are not exactly those found."""
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        run_once([*FLOWX_RULES, "derive", export, "--output-dir", scratch])
        inventory = json.loads((scratch / "metadata" / "inventory.json").read_bytes())
        found = {tuple(edge[end] for end in ENDS) for edge in inventory["lineage"]["data_edges"]}
        is_right = planted is None or found == planted
        print(
            f"\n{name}: {len(inventory['pipelines']):,} pipelines, {len(found):,} hand-offs"
            + ", WRONG" * (not is_right)
        )

        commands, pair = build_commands(export, inventory, scratch)
        labels = ["derive"] if options.derive_only else commands
        peer = {"peer": [*shlex.split(options.peer), export]} if options.peer else {}
        costs = run_interleaved(peer | {label: [*FLOWX_RULES, *commands[label]] for label in labels}, options.runs)
        rows = [(label, cost.seconds, cost.megabytes) for label, cost in costs.items()]
        if not options.derive_only:
            for interface in ("api", "shell", "mcp"):
                cost = run_once([sys.executable, "-m", "bench.sessions", interface, export, *pair], keep_output=True)
                rows.append((f"{interface}: whole session", cost.seconds, cost.megabytes))
                rows += [(f"{interface}: {step}", seconds, "") for step, seconds in json.loads(cost.output).items()]
    unit = costs["derive"].seconds
    cells = [(label, f"{seconds:.3f}", f"{seconds / unit:.2f}", megabytes) for label, seconds, megabytes in rows]
    print("\n".join(format_table(("", "seconds", "x derive", "peak MB"), cells)), flush=True)
    return is_right


def measure_generated(options):
    for shape in options.shapes:
        for size in options.sizes:
            generated = generate_factory(shape, size, options.seed)
            with tempfile.TemporaryDirectory() as directory:
                yield measure_export(
                    f"{shape}-{size}", generated.write_files(Path(directory)), options, generated.handoffs
                )


def measure_history(activity_run_counts, options):
    """Print the cost of `derive` with each number of recorded activity runs."""
    rows = []
    for count in activity_run_counts:
        with tempfile.TemporaryDirectory() as directory:
            generated = generate_factory("metadata", 100, options.seed)
            export = generated.write_files(Path(directory, "export"))
            runs = write_history(generated, Path(directory, "runs"), count)
            cost = run_interleaved({count: [*FLOWX_RULES, "derive", export, "--runs", runs]}, options.runs)[count]
        rows.append((f"{count:,}", f"{cost.seconds:.3f}", cost.megabytes))
    print("\n".join(format_table(("activity runs", "seconds", "peak MB"), rows)))


parser = argparse.ArgumentParser(prog="make bench BENCH=", description=__doc__)
parser.add_argument("exports", nargs="*", type=Path, help="measure these in place of generated factories")
parser.add_argument("--shapes", nargs="+", choices=[*SHAPES, *WIDE_SHAPES], default=[*SHAPES, *WIDE_SHAPES])
parser.add_argument("--sizes", nargs="+", type=int, default=[30, 500, 5000])
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--runs", type=int, default=3, help="each figure is the best of this many")
parser.add_argument("--derive-only", action="store_true")
parser.add_argument("--peer", metavar="COMMAND", help="another tool to run interleaved with derive; it gets the export")
parser.add_argument("--history", nargs="+", type=int, metavar="COUNT", help="measure these numbers of activity runs")
arguments = parser.parse_args()
if arguments.history:
    measure_history(arguments.history, arguments)
    sys.exit()
verdicts = [measure_export(str(path), path.resolve(), arguments) for path in arguments.exports] or list(
    measure_generated(arguments)
)
sys.exit(not all(verdicts))
