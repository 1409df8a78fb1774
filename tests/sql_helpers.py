"""Builds catalogs from text, and renders effects in the notation of the `.txt` case files."""

import re
from functools import partial
from pathlib import Path

from flowx_rules.interpreter.sql_selection import select_nearest_definition
from flowx_rules.languages.sql import FileReference, SqlCatalog
from flowx_rules.languages.sql.index import DefinitionIndex
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.symbolic.slots import make_slot, replace_slots


def read_cases(file_name):
    """Return the dialect, title, text and expected result of each case in `file_name`."""
    text = (Path(__file__).parent / "languages" / "sql" / file_name).read_text()
    return re.findall(r"^== (\w+): (.*?)\n(.*?)\n=> ?(.*?)$", text, re.MULTILINE | re.DOTALL)


def insert_slots(text):
    return re.sub(r"<(\w+)>", lambda match: make_slot(match[1]), text)


def build_catalog(text, dialect="tsql", query_rows=None):
    index = DefinitionIndex([SqlScript("db.sql", lambda: text)], dialect)
    return SqlCatalog(dialect, index.find_candidates, partial(select_nearest_definition, "db.sql"), query_rows)


def render_target(target):
    text = target.path if isinstance(target, FileReference) else ".".join(target)
    return replace_slots(text, lambda slot: "<?>" if slot.origin.startswith("sql ") else f"<{slot.origin}>")


def render_effects(effects):
    fields = {
        name: set(map(render_target, getattr(effects, name))) for name in ("reads", "writes", "clears", "procedures")
    }
    fields["unresolved"] = {reason.name for reason in effects.unresolved}
    return {name: values for name, values in fields.items() if values}


def render_transfers(effects):
    """Render each transfer as `a + b > c`, followed by the names of the unresolved reasons."""
    rendered = {reason.name for reason in effects.unresolved}
    for transfer in effects.transfers:
        reads = " + ".join(sorted(map(render_target, transfer.reads)))
        operator = "clears" if transfer.is_clear else ">"
        rendered.add(f"{reads} {operator} {render_target(transfer.write)}".strip() if transfer.write else reads)
    return rendered
