"""Serves the `flowx` tool over MCP. Only this module needs the `mcp` extra."""

from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from flowx_rules.mcp_server.commands import COMMANDS, handle_call
from flowx_rules.mcp_server.replies import serialize_reply
from flowx_rules.mcp_server.workspace import Workspace

_DESCRIPTION = """\
Lineage and insights for an Azure Data Factory, Synapse or Fabric export, offline.
Paths are relative to the server's directory. The usual order is derive, brief, enrich.

Commands and their parameters (? marks an optional one):
- derive (or discover): export, output_dir?. Counts what the factory holds; writes output_dir/metadata/inventory.json.
- brief: export, pipeline? (names, to go deeper), budget? (characters), format? (markdown or json). What each pipeline \
does, its clones, and the exact lineage_edge of each link.
- query: export, goal. A Datalog goal, such as calls(Caller, _, "Load", _) or blind_spot(P, A, Reason, Detail).
- why: export, producer, consumer (each Pipeline or Pipeline/Activity). Why a hand-off exists, or why it does not.
- impact: export, thing (a pipeline, table, table.column or path), depth?. What a change to it reaches.
- columns: export, target? (table or table.column), depth?, indirect?. Column lineage: all edges, or one target's trees.
- plan: export, waves?. Migration waves, each with its code, triggers, sources, bridges and risks.
- order: export. What must move together, and the deploy and run order.
- lint: export, min_severity? (error, warning or note). What is missing, racy or unused.
- clones: export. Pipelines that are one job with different values.
- diff: old, new (each an export or an inventory). What changed in the lineage.
- enrich: output_dir, and insights or insights_path. Replaces the inventory's insights, or lists every violation.
  insights = {overview?, pipeline_insights: [{pipeline, pattern_name?, intent?, databricks_pattern?, \
recommended_databricks_features?: [text], conversion_notes?: [text]}], pipeline_relationships: [{from_pipeline, \
to_pipeline, lineage_edge: {edge_type, edge_identity}, relationship_summary?, databricks_pattern?, risk_if_ignored?}]}

With export go these options, which should be the same in every call: rules, min_confidence, parameters, \
rows {"Pipeline/Lookup": file}, sql {"LinkedService": path}, code, no_code, runs, factory, value_set, from, folder, \
exclude, skip_invalid. export is a repository's root, or a list of paths.
A reply is {ok, ...}. If it had to be cut, `truncated` says where."""


def build_server(root: Path) -> MCPServer:
    workspace = Workspace(root)
    call_lock = Lock()  # Calls run on threads, and share the cached analysis and the output files.
    server = MCPServer("flowx-rules", version=version("flowx-rules"), log_level="WARNING")

    @server.tool(
        name="flowx", description=_DESCRIPTION, annotations=ToolAnnotations(idempotent_hint=True, open_world_hint=False)
    )
    def call_tool(
        command: Annotated[str, Field(json_schema_extra={"enum": [*COMMANDS]})],
        parameters: dict[str, Any] | None = None,
    ) -> CallToolResult:
        with call_lock:
            reply = handle_call(workspace, command, parameters or {})
        text = TextContent(type="text", text=serialize_reply(reply))
        return CallToolResult(content=[text], structured_content=reply, is_error=not reply["ok"])

    return server
