"""Builds the result of `lint` from the relations in rules/lint."""

from typing import NamedTuple, TypedDict

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.rows import get_first_column
from flowx_rules.errors import FlowxError

SEVERITIES = ("error", "warning", "note")


class Check(NamedTuple):
    severity: str
    title: str
    description: str
    remedy: str


class Finding(TypedDict, closed=True):
    id: str
    severity: str
    title: str
    kind: str
    name: str
    pipeline: str | None
    activity: str | None
    message: str
    file: str | None


def findings(analysis: Analysis, min_severity: str = "note") -> list[Finding]:
    """Return the findings of `min_severity` or higher, the most severe first."""
    if min_severity not in SEVERITIES:
        raise FlowxError(f"min_severity must be one of {', '.join(SEVERITIES)}, not `{min_severity}`")
    database = analysis.database
    checks = load_checks(analysis)
    files = {(kind, name): file for kind, name, _, file in database.get_text_rows("definition")}
    files |= {("notebook", name): file for name, file in database.get_text_rows("notebook")}
    results = []
    for check_id, kind, name, activity, message in database.get_text_rows("selected_finding"):
        check = checks[check_id]
        if SEVERITIES.index(check.severity) > SEVERITIES.index(min_severity):
            continue
        results.append(
            Finding(
                id=check_id,
                severity=check.severity,
                title=check.title,
                kind=kind,
                name=name,
                pipeline=name if kind == "pipeline" else None,
                activity=activity or None,
                message=message,
                file=files.get((kind, name)),
            )
        )
    return sorted(results, key=lambda finding: SEVERITIES.index(finding["severity"]))


def format_subject(finding: Finding) -> str:
    """Return the name that a `silence` fact uses for `finding`: a definition, or `Pipeline/Activity`."""
    if finding["activity"]:
        return f"{finding['name']}/{finding['activity']}"
    return finding["name"]


def find_unknown_silenced_ids(analysis: Analysis) -> list[str]:
    """Return the ids in `silence` facts that belong to no check."""
    return sorted(get_first_column(analysis.database, "silence") - load_checks(analysis).keys())


def load_checks(analysis: Analysis) -> dict[str, Check]:
    """Return each check by id. An id without a `finding_kind` fact is a warning."""
    database = analysis.database
    help_texts = {check_id: texts for check_id, *texts in database.get_text_rows("finding_help")}
    checks: dict[str, Check] = {}
    for check_id, severity, title in database.get_text_rows("finding_kind"):
        if severity not in SEVERITIES:
            raise FlowxError(f"finding_kind: the severity of `{check_id}` must be one of {', '.join(SEVERITIES)}")
        if check_id in checks:
            raise FlowxError(
                f"`{check_id}` has two `finding_kind` facts; to change a built-in one, edit a copy of its file"
            )
        checks[check_id] = Check(severity, title, *help_texts.get(check_id, (title, "")))
    for check_id in sorted(get_first_column(database, "definition_finding") - checks.keys()):
        checks[check_id] = Check("warning", check_id, *help_texts.get(check_id, (check_id, "")))
    return checks
