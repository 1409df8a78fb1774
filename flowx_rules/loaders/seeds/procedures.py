"""Turns the seed procedures that activities run into seed scripts."""

import re
from collections.abc import Iterable
from functools import partial

from flowx_rules.languages.sql.catalog import SqlCatalog
from flowx_rules.languages.sql.definitions import ObjectKind
from flowx_rules.languages.sql.names import split_name
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.symbolic.slots import compute_digest, make_slot

# Any other procedure that inserts literals usually records a run. So does one that is named `init` or `setup`.
_SEED_WORDS = frozenset({"seed", "deploy", "bootstrap"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def list_procedure_scripts(catalog: SqlCatalog, names: Iterable[str]) -> list[SqlScript]:
    """Return a call of each procedure in `names` whose name indicates seed data. Every argument is a slot."""
    scripts: dict[object, SqlScript] = {}
    for name in names if catalog.dialect == "tsql" else ():
        if _SEED_WORDS.isdisjoint(map(str.lower, _WORD.findall(name.rpartition(".")[2]))):
            continue
        if definition := catalog.find_definition(split_name(name, catalog.dialect), {ObjectKind.PROCEDURE}):
            label = f"argument#{compute_digest(name)}"
            slots = (make_slot(f"{label}.{index}") for index in range(len(definition.routine.parameters)))
            text = f"EXEC {name} " + ", ".join(f"'{slot}'" for slot in slots)
            # The order of pipeline runs is unknown, so the script must not remove the rows of another.
            scripts.setdefault(definition, SqlScript(definition.file, partial(str, text), is_deployed=False))
    return list(scripts.values())
