"""Finds the values that a repository's deployment files and scripts give to SQLCMD variables."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.symbolic.slots import make_slot

_DEPLOYMENT_SUFFIXES = (".yml", ".yaml", ".ps1", ".sh", ".cmd", ".bat")
# An option of SqlPackage or of sqlcmd.
_VARIABLE_OPTION = re.compile(
    r"""(?:[/-](?:Variables|v):|\s-v\s)\s*+["']?(\w{1,128})=\\?["']?((?:\$\{\{[^}]{0,200}+\}\}|[^\s"'`;]){1,1000}+)""",
    re.IGNORECASE,
)
_SHELL_VARIABLE = re.compile(r"\$\{\{[^}]*+\}\}|\$\([^)]*+\)|\$\{[^}]*+\}|\$[\w:]++|%\w++%")


def find_deployment_variables(repository: RepositoryIndex, scripts: Iterable[SqlScript]) -> dict[str, str]:
    """Return each variable that has one value throughout the deployment files, or else throughout `scripts`.

    Names are in lower case. A variable of the shell or of the build system becomes a slot.
    """
    assignments = [(name, value) for script in scripts for name, value in script.list_assignments()]
    # `:setvar Name Name` is a placeholder that only lets a project build.
    from_scripts = _keep_unambiguous((name, value) for name, value in assignments if name != value.lower())
    return from_scripts | _keep_unambiguous(_iter_deployment_options(repository))


def _iter_deployment_options(repository: RepositoryIndex) -> Iterator[tuple[str, str]]:
    for file in repository.find_by_suffix(*_DEPLOYMENT_SUFFIXES):
        with suppress(FlowxError):
            for name, value in _VARIABLE_OPTION.findall(file.read_text()):
                yield name.lower(), _SHELL_VARIABLE.sub(lambda variable: make_slot(variable[0].lower()), value)


def _keep_unambiguous(assignments: Iterable[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, set[str]] = {}
    for name, value in assignments:
        values.setdefault(name, set()).add(value)
    return {name: candidates.pop() for name, candidates in values.items() if len(candidates) == 1}
