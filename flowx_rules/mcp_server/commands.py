"""The commands of the `flowx` tool: from parameters to a reply of bounded size."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from flowx_rules import limits
from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.columns import list_column_edges, trace_columns
from flowx_rules.analyzers.impact import impact
from flowx_rules.analyzers.lint import findings
from flowx_rules.analyzers.order import order
from flowx_rules.analyzers.plan.builder import build_plan
from flowx_rules.common.files import guard_reads
from flowx_rules.common.json_access import Json
from flowx_rules.config import OPTION_SPECS
from flowx_rules.errors import FlowxError, format_suggestion, resolve_name
from flowx_rules.explanations.edges import explain
from flowx_rules.insights.brief import Format, build_brief, render_brief
from flowx_rules.insights.clones import find_clones
from flowx_rules.insights.enrich import enrich, load_insights_argument
from flowx_rules.insights.merge import save_inventory
from flowx_rules.inventory.diff import compare, find_inventory_file, read_lineage
from flowx_rules.mcp_server.replies import Reply, truncate_reply
from flowx_rules.mcp_server.workspace import OutsideWorkspaceError, Workspace


class _Command(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @abstractmethod
    def run_command(self, workspace: Workspace) -> Mapping[str, Json]: ...


def _build_options_model() -> type[_Command]:
    """Return a base class with one optional parameter for each field of `Options`."""
    fields: dict[str, Any] = {
        attribute: (spec.value_type | None, Field(None, alias=spec.name.replace("-", "_")))
        for attribute, spec in OPTION_SPECS.items()
    }
    return create_model("_OptionParameters", __base__=_Command, **fields)


class _AnalysisCommand(_build_options_model()):  # type: ignore[misc]
    """The options are those of the command line. One that is not given comes from the settings file."""

    def get_analysis(self, workspace: Workspace, export: list[str] | str) -> Analysis:
        overrides = self.model_dump(include=set(OPTION_SPECS), exclude_none=True)
        return workspace.get_analysis([export] if isinstance(export, str) else export, overrides)


class _ExportCommand(_AnalysisCommand):
    export: list[str] | str


class _Derive(_ExportCommand):
    output_dir: str | None = None

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        directory = None if self.output_dir is None else workspace.resolve_output_directory(self.output_dir)
        analysis = self.get_analysis(workspace, self.export)
        inventory = analysis.inventory()
        lineage: Mapping[str, Json] = inventory["lineage"]
        return {
            "summary": inventory["summary"],
            "lineage_counts": {name: len(items) for name, items in lineage.items()},
            "messages": list(map(workspace.strip_root, save_inventory(inventory, directory) if directory else ())),
            "warnings": analysis.warnings,
        }


class _Brief(_ExportCommand):
    pipeline: list[str] | str = Field(default_factory=list)
    budget: int = limits.BRIEF_CHARACTERS
    format: Format = "markdown"

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        pipelines = [self.pipeline] if isinstance(self.pipeline, str) else self.pipeline
        brief = build_brief(self.get_analysis(workspace, self.export), pipelines, self.budget, self.format)
        if self.format == "json":
            return brief
        return {"brief": render_brief(brief, self.format), "omitted": brief["omitted"]}


class _Query(_ExportCommand):
    goal: str

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        rows = self.get_analysis(workspace, self.export).query(self.goal)
        return {"count": len(rows), "rows": rows}


class _Why(_ExportCommand):
    producer: str
    consumer: str

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        return explain(self.get_analysis(workspace, self.export), self.producer, self.consumer)


class _Impact(_ExportCommand):
    thing: str
    depth: int | None = Field(None, ge=1)

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        return impact(self.get_analysis(workspace, self.export), self.thing, self.depth)


class _Plan(_ExportCommand):
    waves: int | None = Field(None, ge=1)

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        return build_plan(self.get_analysis(workspace, self.export), self.waves)


class _Order(_ExportCommand):
    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        return order(self.get_analysis(workspace, self.export))


class _Lint(_ExportCommand):
    min_severity: Literal["error", "warning", "note"] = "note"

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        results = findings(self.get_analysis(workspace, self.export), self.min_severity)
        return {"count": len(results), "findings": results}


class _Clones(_ExportCommand):
    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        groups = find_clones(self.get_analysis(workspace, self.export))
        return {"count": len(groups), "groups": groups}


class _Columns(_ExportCommand):
    target: str | None = None
    depth: int | None = Field(None, ge=1)
    indirect: bool = False

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        analysis = self.get_analysis(workspace, self.export)
        if self.target is None:
            return list_column_edges(analysis)
        return trace_columns(analysis, self.target, self.depth, self.indirect)


class _Diff(_AnalysisCommand):
    old: str
    new: str

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        return compare(self._load_lineage(workspace, self.old), self._load_lineage(workspace, self.new))

    def _load_lineage(self, workspace: Workspace, path: str) -> Json:
        if inventory_path := find_inventory_file(workspace.resolve_path(path)):
            return read_lineage(inventory_path)
        return self.get_analysis(workspace, path).inventory()["lineage"]


class _Enrich(_Command):
    output_dir: str
    insights: Any = None
    insights_path: str | None = None

    def run_command(self, workspace: Workspace) -> Mapping[str, Json]:
        path = None if self.insights_path is None else workspace.resolve_path(self.insights_path)
        return enrich(workspace.resolve_output_directory(self.output_dir), load_insights_argument(self.insights, path))


COMMANDS: dict[str, type[_Command]] = {
    "derive": _Derive,
    "discover": _Derive,
    "brief": _Brief,
    "query": _Query,
    "why": _Why,
    "impact": _Impact,
    "columns": _Columns,
    "plan": _Plan,
    "order": _Order,
    "lint": _Lint,
    "clones": _Clones,
    "diff": _Diff,
    "enrich": _Enrich,
}


def handle_call(workspace: Workspace, command: str, parameters: dict[str, Json]) -> Reply:
    """Run `command`, and return its result or its error within the size limit."""
    reply: Reply
    try:
        with guard_reads(workspace.check_read):
            reply = {"ok": True, **_parse_command(command, parameters).run_command(workspace)}
    except (FlowxError, OutsideWorkspaceError) as error:
        reply = {"ok": False, "error": workspace.strip_root(str(error))}
    except OSError as error:
        reply = {"ok": False, "error": workspace.strip_root(f"{error.filename}: {error.strerror}")}
    return truncate_reply(reply)


def _parse_command(command: str, parameters: dict[str, Json]) -> _Command:
    model = COMMANDS[resolve_name(command, COMMANDS, f"the commands are {', '.join(COMMANDS)}, and there is no")]
    try:
        return model.model_validate(parameters)
    except ValidationError as validation_error:
        names = [field.alias or name for name, field in model.model_fields.items()]
        messages: dict[str, str] = {}
        for error in validation_error.errors():
            name = str(error["loc"][0])
            if name in names:
                messages.setdefault(name, f"`{name}`: {error['msg'].lower()}")
            else:
                messages[name] = f"there is no parameter `{name}`{format_suggestion(name, names)}"
        raise FlowxError("\n".join([*messages.values(), f"{command} takes {', '.join(names)}"])) from None
