"""Chooses the unique name and the display title of each factory."""

import re
from collections import Counter
from collections.abc import Sequence

from flowx_rules.loaders.factory.inline import NameAllocator
from flowx_rules.loaders.factory.raw_factory import DefinitionKind, RawFactory

# A name that consists only of these words describes a format or a role, and identifies no factory.
_GENERIC_NAME = re.compile(
    r"(?:adf|archive|arm|artifacts?|azure|code|data|definitions?|deploy(?:ment)?|exports?|fabric|factory|for|git|json"
    r"|main|master|output|pipelines?|publish|repo(?:sitory)?|resources?|root|source|src|synapse|templates?|workspaces?"
    r"|[-_. ])*+",
    re.IGNORECASE,
)
_DEFAULT_SERVICE_NAME = re.compile(r"(.+)-WorkspaceDefault(?:Storage|SqlServer)")
_TITLE_SEARCH_DEPTH = 2  # Directories above the export. Higher ones name users and drives.


def choose_title(raw_factory: RawFactory, root_segments: Sequence[str]) -> str:
    """Return the most specific name of `raw_factory`. `root_segments` is the absolute path of the export."""
    if raw_factory.declared_name:
        return raw_factory.declared_name
    if not _GENERIC_NAME.fullmatch(raw_factory.fallback_name):
        return raw_factory.fallback_name
    # Synapse names its two default linked services after the workspace.
    workspace_names = {
        match[1]
        for definition in raw_factory.definitions
        if definition.kind is DefinitionKind.LINKED_SERVICE
        and (match := _DEFAULT_SERVICE_NAME.fullmatch(definition.name))
    }
    if len(workspace_names) == 1:
        return workspace_names.pop()
    segments = (*root_segments[1:][-_TITLE_SEARCH_DEPTH - 1 :], *raw_factory.directory)
    specific_names = [segment.removesuffix(".zip") for segment in segments if not _GENERIC_NAME.fullmatch(segment)]
    return specific_names[-1] if specific_names else raw_factory.fallback_name


def assign_factory_names(raw_factories: list[RawFactory]) -> dict[RawFactory, str]:
    """Return a unique name for each factory. A duplicate name is qualified with its directory."""
    preferred_names = {
        raw: (raw.declared_name or raw.fallback_name or "factory").replace("/", " ") for raw in raw_factories
    }
    counts = Counter(name.casefold() for name in preferred_names.values())
    allocator = NameAllocator()
    names = {}
    for raw in sorted(raw_factories, key=lambda raw: (raw.origin, preferred_names[raw])):
        name = preferred_names[raw]
        qualifiers = [part for part in (*raw.directory, raw.fallback_name) if part.casefold() != name.casefold()]
        if counts[name.casefold()] > 1 and raw.origin != "." and qualifiers:
            name = f"{name} ({' '.join(dict.fromkeys(qualifiers))})"
        names[raw] = allocator.allocate_name(name)
    return names
