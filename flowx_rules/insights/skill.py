"""Installs the agent skill that ships in this package."""

from importlib.resources import files
from pathlib import Path

from flowx_rules.common.files import read_text, write_atomically
from flowx_rules.errors import FlowxError

NAME = "flowx-insights"


def install_skill(skills_directory: Path, force: bool = False) -> Path:
    text = files("flowx_rules.insights").joinpath("SKILL.md").read_text(encoding="utf-8")
    path = skills_directory / NAME / "SKILL.md"
    if path.exists() and not force and read_text(path) != text:
        raise FlowxError(f"{path}: differs from this version's skill and may hold your edits; --force replaces it")
    write_atomically(path, text, is_update=True)
    return path
