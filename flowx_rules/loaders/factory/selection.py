"""Selects the raw factories to load: by default each factory once, or else those that `--factory` names."""

import re
from collections.abc import Iterable, Mapping, Sequence

from flowx_rules.common.formatting import format_count, truncate_list
from flowx_rules.errors import FlowxError, format_suggestion
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.naming import assign_factory_names
from flowx_rules.loaders.factory.raw_factory import RawFactory

# `v2`, `1.8.3` or a date. A plain number, as in `sales2`, is not a version.
_VERSION = re.compile(
    r"(?<![a-z0-9])v\d{1,9}(?:[._]\d{1,9})*|\d{1,9}(?:\.\d{1,9})+|20\d\d[-_]?\d\d[-_]?\d\d", re.IGNORECASE
)
_LISTED_FACTORY_COUNT = 30

type _PipelineNames = Mapping[RawFactory, set[str]]


def select_factories(
    raw_factories: list[RawFactory],
    requested_names: Sequence[str],
    diagnostics: LoadDiagnostics,
    *,
    prefer_templates: bool,
) -> list[RawFactory]:
    """Return the factories to load. With `prefer_templates`, a published template replaces its Git directory."""
    pipelines = {raw: names for raw in raw_factories if (names := raw.get_pipeline_names())}
    fragments = [raw for raw in raw_factories if raw.definitions and raw not in pipelines]
    if not pipelines:
        for fragment in fragments:
            diagnostics.add_warning(fragment.origin, "contains no pipeline")
        return _find_requested(fragments, [], requested_names) if requested_names and fragments else fragments

    for redundant in _find_redundant_linked_templates(pipelines):
        del pipelines[redundant]
    exclusions = _find_duplicates(pipelines, prefer_templates)
    exclusions |= _find_old_releases(pipelines, exclusions)
    selected = [raw for raw in pipelines if raw not in exclusions]
    if requested_names:
        selected = _find_requested(selected, list(exclusions), requested_names)
        _discard_unselected_diagnostics([*pipelines, *fragments], selected, diagnostics)
        return selected
    for raw_factory, reason in exclusions.items():
        diagnostics.add_warning(raw_factory.origin, f"skipped, {reason}")
    for fragment in fragments:
        for file in {definition.file for definition in fragment.definitions}:
            diagnostics.add_warning(file, "skipped, because it is outside every factory")
    return selected


def narrow_declared_names(root: RawFactory, names: Iterable[str | None]) -> None:
    """If `names` match exactly one of the factory names that `root` declares, keep only that one."""
    matching_names = {name.casefold() for name in names if name and root.has_name(name)}
    if len(matching_names) == 1:
        root.declared_names = {name for name in root.declared_names if name.casefold() in matching_names}


def _find_redundant_linked_templates(pipelines: _PipelineNames) -> list[RawFactory]:
    """Return the sets of linked templates that have a full template beside them."""
    full_templates = [raw for raw in pipelines if raw.export_format == "template"]
    return [
        linked
        for linked in pipelines
        if linked.export_format == "linked templates"
        and any(full.directory == linked.directory and pipelines[linked] <= pipelines[full] for full in full_templates)
    ]


def _find_duplicates(pipelines: _PipelineNames, prefer_templates: bool) -> dict[RawFactory, str]:
    """Return one side of each pair of a Git root and its published template, with the reason to exclude it."""
    templates = [raw for raw in pipelines if raw.is_template]
    exclusions: dict[RawFactory, str] = {}
    for root in (raw for raw in pipelines if raw.export_format == "definitions"):
        published = [raw for raw in templates if _is_published_from(root, raw, pipelines, prefer_templates)]
        if published and prefer_templates:
            exclusions[root] = f"because --parameters applies to its published template {published[0].origin}"
            continue
        for template in published:
            exclusions.setdefault(template, f"because it is an export of the factory in `{root.origin}`")
        narrow_declared_names(root, (template.declared_name for template in published))
    return exclusions


def _is_published_from(root: RawFactory, template: RawFactory, pipelines: _PipelineNames, may_be_renamed: bool) -> bool:
    """Return whether `template` was published from `root`. It may be older, so their pipelines may differ."""
    root_pipelines, template_pipelines = pipelines[root], pipelines[template]
    shared_count = len(root_pipelines & template_pipelines)
    if root.has_name(template.declared_name):
        return shared_count > 0
    if root.declared_names and template.declared_name and not may_be_renamed:
        return root_pipelines == template_pipelines
    is_generated = template.is_generated or template.export_format == "linked templates"
    return shared_count == len(template_pipelines) or (is_generated and 2 * shared_count > len(template_pipelines))


def _find_old_releases(pipelines: _PipelineNames, duplicates: Mapping[RawFactory, str]) -> dict[RawFactory, str]:
    """Return the templates that have a later release: a path that differs only in its version, and the same factory."""
    series: dict[tuple[str, str], list[RawFactory]] = {}
    for raw in pipelines:
        if raw.is_template and _VERSION.search(raw.origin):
            path_pattern = _VERSION.sub("*", raw.origin).casefold()
            series.setdefault((path_pattern, (raw.declared_name or "").casefold()), []).append(raw)
    exclusions = {}
    for releases in series.values():
        releases.sort(key=_parse_version)
        latest = releases[-1]
        reason = duplicates.get(latest, f"because {latest.origin} is a later release")
        for index, release in enumerate(releases[:-1]):
            # Pipelines can be renamed in one release, so either adjacent release is evidence.
            neighbors = [releases[index + 1], *releases[max(index - 1, 0) : index]]
            shared_count = max(len(pipelines[release] & pipelines[neighbor]) for neighbor in neighbors)
            if 2 * shared_count > len(pipelines[release]):
                exclusions[release] = reason
    return exclusions


def _parse_version(raw_factory: RawFactory) -> list[int]:
    versions = _VERSION.findall(raw_factory.origin)
    return [int(number) for version in versions for number in re.findall(r"\d+", version)]


def _find_requested(
    selected: list[RawFactory], excluded: list[RawFactory], requested_names: Sequence[str]
) -> list[RawFactory]:
    """Return the factories that `requested_names` denote by name or path. `selected` is searched first."""
    names = assign_factory_names(selected)
    requested: list[RawFactory] = []
    for requested_name in requested_names:
        key = requested_name.replace("\\", "/").rstrip("/").casefold()
        matches = [raw for raw in selected if key in (names[raw].casefold(), raw.origin.casefold())]
        for candidates in (selected, excluded):
            matches = matches or [
                raw
                for raw in candidates
                if raw.has_name(key)
                or key in (raw.origin.casefold(), raw.fallback_name.casefold(), raw.title.casefold())
            ]
        if not matches:
            listing = ", ".join(truncate_list([f"`{name}`" for name in sorted(names.values())], _LISTED_FACTORY_COUNT))
            raise FlowxError(
                f"--factory: the export has {format_count(len(names), 'factory')} ({listing}), "
                f"and none is named `{requested_name}`{format_suggestion(requested_name, names.values())}"
            )
        for raw_factory in matches:
            narrow_declared_names(raw_factory, [requested_name])
        requested += matches
    return list(dict.fromkeys(requested))


def _discard_unselected_diagnostics(
    raw_factories: list[RawFactory], selected: list[RawFactory], diagnostics: LoadDiagnostics
) -> None:
    """Discard the diagnostics of each file whose nearest enclosing factory is not `selected`."""
    is_selected = {raw.origin: False for raw in raw_factories} | {raw.origin: True for raw in selected}

    def is_relevant(file: str) -> bool:
        while file and file not in is_selected:
            file = file.rpartition("/")[0]
        return is_selected.get(file or ".", True)

    diagnostics.retain_files(is_relevant)
