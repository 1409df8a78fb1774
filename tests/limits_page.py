"""Prints docs/limits.md, from the constants and comments in every limits.py."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parent.parent
HEADER = """\
# Limits

Each limit is set above what real factories need. What happens past one depends on where it applies:

| Limit on | Result |
|---|---|
| A file or an archive | Exit 2 with the name of the file. In discovered code, a warning or a blind spot. |
| Values, invocations and code | The run continues. The value becomes `<P>`, and the activity is a blind spot. |
| Column analysis | The column is a reported gap. |
| [Rules](#rules-that-are-stopped) | The run ends with exit 2. |

Where the writers and readers of a location form too many pairs, as at a log table, the pairs are not listed as edges.
The asset still lists every activity, and each reader is a `crowded_location` blind spot. The number is in
`rules/lineage/data_edges.dl`.

## Rules that are stopped

A rule that exceeds a limit on rows, steps or rounds ends the run with an error that names the rule and the limit.
"""
CONSTANT = re.compile(r"(?:^# (.*)\n)?^([A-Z_]+) = (.*)", re.MULTILINE)


def render_page():
    lines = [HEADER.rstrip()]
    for path in sorted(
        (ROOT / "flowx_rules").rglob("limits.py"), key=lambda path: (len(path.parts) > len(ROOT.parts) + 2, path)
    ):
        module = runpy.run_path(str(path))
        lines += ["", f"## {path.relative_to(ROOT).as_posix()}", "", module["__doc__"], ""]
        lines += ["| Name | Limit | Applies to |", "|---|---|---|"]
        description = ""
        for comment, name, expression in CONSTANT.findall(path.read_text()):
            description = comment or description
            value = f"{module[name] // 2**20} MiB" if "2**20" in expression else f"{module[name]:,}"
            lines.append(f"| `{name}` | {value} | {description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(render_page(), end="")
