"""`mcp`: the Model Context Protocol server."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from flowx_rules.errors import FlowxError
lazy from flowx_rules.mcp_server.server import build_server

commands = Typer()


@commands.command("mcp")
def run_server(
    root: Annotated[Path, Argument(metavar="[DIR]", help="The only directory that it reads and writes.")] = Path(),
) -> None:
    """Serve every question, and enrich, to an agent over MCP on stdio."""
    if find_spec("mcp") is None:
        raise FlowxError("the server needs the `mcp` extra; in the project directory, run: pip install '.[mcp]'")
    build_server(root).run()
