"""Findings as a SARIF 2.1.0 log, with every property that GitHub code scanning requires."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.lint import Check, Finding, format_subject, load_checks
from flowx_rules.common.json_access import Json
from flowx_rules.model import Export

type _DefinitionKey = tuple[str, str, str | None]  # A finding's kind, name and activity.

_FINGERPRINT_LENGTH = 16
_FIRST_LINE = frozendict(startLine=1, startColumn=1, endLine=1, endColumn=2)


def build_sarif(analysis: Analysis, findings: Sequence[Finding]) -> dict[str, Json]:
    """Paths are relative to the working directory if the export is below it, and otherwise to the export."""
    checks = load_checks(analysis)
    rule_indexes = {check_id: index for index, check_id in enumerate(sorted({finding["id"] for finding in findings}))}
    sources = dict(_iter_definition_sources(analysis.export))
    # GitHub rejects a log in which a result has no file, so a finding about an undefined name points to the first.
    fallback_file = next((file for file, _ in sources.values()), "")
    occurrences: Counter[str] = Counter()
    results = []
    for finding in findings:
        definition = sources.get((finding["kind"], finding["name"], None))
        source = sources.get((finding["kind"], finding["name"], finding["activity"]), definition)
        file, json_path = source or (finding["file"] or fallback_file, "")
        subject = format_subject(finding)
        digest = _hash_finding(finding["id"], finding["kind"], subject)
        occurrences[digest] += 1
        results.append(
            {
                "ruleId": finding["id"],
                "ruleIndex": rule_indexes[finding["id"]],
                "level": finding["severity"],
                "message": {"text": _escape_message(f"{subject}: {finding['message']}")},
                "locations": [
                    {
                        "physicalLocation": _build_physical_location(analysis.export, file, json_path),
                        "logicalLocations": [{"fullyQualifiedName": subject}],
                    }
                ],
                "partialFingerprints": {
                    "primaryLocationLineHash": f"{digest[:_FINGERPRINT_LENGTH]}:{occurrences[digest]}",
                    "flowxRules/v1": _hash_finding(f"{subject}: {finding['message']}"),
                },
            }
        )
    driver = {
        "name": "flowx-rules",
        "version": version("flowx-rules"),
        "rules": [_build_rule(check_id, checks[check_id]) for check_id in rule_indexes],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _iter_definition_sources(export: Export) -> Iterator[tuple[_DefinitionKey, tuple[str, str]]]:
    """Yield the file and the JSON path of each definition and activity."""
    for factory in export.factories:
        for kind, definitions in (
            ("pipeline", factory.pipelines),
            ("dataset", factory.datasets),
            ("linked service", factory.linked_services),
            ("data flow", factory.data_flows),
            ("trigger", factory.triggers),
        ):
            for definition in definitions.values():
                yield (
                    (kind, export.qualify_name(factory, definition.name), None),
                    (definition.file, definition.json_path),
                )
    for _, name, pipeline in export.iter_pipelines():
        for activity in pipeline.iter_activities():
            yield ("pipeline", name, activity.name), (pipeline.file, activity.json_path)


def _build_rule(check_id: str, check: Check) -> Json:
    description = check.description or check.title
    return {
        "id": check_id,
        "shortDescription": {"text": _escape_message(check.title)},
        "fullDescription": {"text": _escape_message(description)},
        "help": {"text": _escape_message(check.remedy or description)},
        "defaultConfiguration": {"level": check.severity},
    }


def _build_physical_location(export: Export, file: str, json_path: str) -> Json:
    path = export.root / file
    is_below_cwd = path.is_file() and path.is_relative_to(Path.cwd())
    uri = path.relative_to(Path.cwd()).as_posix() if is_below_cwd else file
    region = dict(_FIRST_LINE)
    if line := export.find_source_line(file, json_path):
        region.update(
            startLine=line.number, startColumn=line.start_column, endLine=line.number, endColumn=line.end_column
        )
    return {"artifactLocation": {"uri": quote(uri, errors="replace")}, "region": region}


def _hash_finding(*parts: str) -> str:
    """Hash names rather than source text, so that an alert survives edits and reformatting of its file."""
    return sha256(ascii("\n".join(parts)).encode()).hexdigest()


def _escape_message(text: str) -> str:
    """Escape square brackets, which SARIF reads as a link, and braces, which it reads as a placeholder."""
    for special, escaped in (("[", r"\["), ("]", r"\]"), ("{", "{{"), ("}", "}}")):
        text = text.replace(special, escaped)
    return text
