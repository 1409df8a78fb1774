import json
import zipfile

import pytest
from typer.testing import CliRunner

from flowx_rules import analyse
from flowx_rules.cli import build_app
from flowx_rules.mcp_server.commands import handle_call
from flowx_rules.mcp_server.workspace import Workspace

QUESTIONS = ("order", "plan", "lint", "clones", "columns")


def list_commands(pipelines, empty_export):
    return [
        *(["derive", "--format", name] for name in ("text", "json")),
        *([question, "--format", name] for question in QUESTIONS for name in ("text", "json")),
        ["lint", "--format", "sarif"],
        *(["brief", "--format", name] for name in ("markdown", "json")),
        ["brief", *(f"--pipeline={name}" for name in pipelines), "--budget", "1000000"],
        *(["report", "--format", name] for name in ("html", "csv", "mermaid", "dot", "openlineage")),
        *(["diff", str(empty_export), "--format", name] for name in ("text", "json", "markdown")),
        *(["impact", f"pipeline:{pipelines[0]}", "--all", "--format", name] for name in ("text", "json")),
        *(["why", "--full", "--format", name, "--", *pipelines[:2]] for name in ("text", "json")),
        *(["query", "activity(P, A, T)", "--format", name] for name in ("table", "json", "csv")),
        ["shell"],
    ]


def build_shell_script(analysis, pipelines):
    """Query every relation, and explain every pair of pipelines."""
    lines = []
    for name, columns in analysis.program.signatures.items():
        lines.append(f"{name}({', '.join(f'V{index}' for index in range(len(columns)))})")
    lines += [f":why {json.dumps(a)} {json.dumps(b)}" for a in pipelines for b in pipelines if (a + b).isalnum()]
    return "\n".join(lines)


def run_command(export, name, *arguments, stdin=""):
    words = [name, str(export), "--min-confidence", "possible", "--engine", "compiled", *arguments]
    result = CliRunner().invoke(build_app(name), words, input=stdin, catch_exceptions=False)
    assert result.exit_code in (0, 1) and result.output, result.output
    return result.output


@pytest.fixture
def every_output(tmp_path_factory):
    """Run each command in each format, and return each output by its command line."""

    def collect_outputs(export, empty_export):
        analysis = analyse(export, min_confidence="possible")
        pipelines = [pipeline["name"] for pipeline in analysis.inventory()["pipelines"]]
        script = build_shell_script(analysis, pipelines)
        commands = list_commands(pipelines, empty_export)
        outputs = {" ".join(command): run_command(export, *command, stdin=script) for command in commands}

        workbook_path = tmp_path_factory.mktemp("workbook") / "estate.xlsx"
        run_command(export, "report", "-o", str(workbook_path))
        with zipfile.ZipFile(workbook_path) as workbook:
            outputs["xlsx"] = "".join(workbook.read(name).decode() for name in workbook.namelist() if ".xml" in name)

        workspace = Workspace(export.parent)
        for command in ("derive", "brief", *QUESTIONS):
            reply = handle_call(workspace, command, {"export": export.name, "min_confidence": "possible"})
            assert reply["ok"], reply
            outputs[f"mcp {command}"] = json.dumps(reply)
        return outputs

    return collect_outputs


@pytest.fixture
def empty_export(tmp_path):
    path = tmp_path / "empty.json"
    path.write_text('{"name": "Idle", "properties": {"activities": []}}')
    return path
