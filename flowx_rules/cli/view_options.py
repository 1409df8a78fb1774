"""The options of the commands that print a truncated text view or complete JSON."""

from typing import Annotated, Literal

from typer import Option

# Plain aliases, because typer reads them.
ShowAll = Annotated[bool, Option("--all", help="Truncate no list.")]
TextOrJson = Annotated[Literal["text", "json"], Option(help="JSON is never truncated.")]
