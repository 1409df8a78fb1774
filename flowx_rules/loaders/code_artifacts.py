"""Finds the notebooks, Spark job definitions and SQL scripts of Synapse workspaces."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.values import lowercase_keys
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.repository import ArtifactKind, CodeArtifact
from flowx_rules.model import Directory

_KINDS_BY_NAME: Mapping[str, ArtifactKind] = frozendict(
    notebook="notebook", sparkjobdefinition="spark_job", sqlscript="sql_script"
)


def get_artifact_kind(name: str) -> ArtifactKind | None:
    """Return the kind that a Git directory or the last segment of an ARM resource type denotes."""
    return _KINDS_BY_NAME.get(name.lower().removesuffix("s"))


def iter_git_artifacts(files: Iterable[SourceFile], factory_names: Mapping[Directory, str]) -> Iterator[CodeArtifact]:
    """Yield the artifacts among `files`, unread. Synapse names each file after its artifact."""
    for file in files:
        if file.directory and (kind := get_artifact_kind(file.directory[-1])) and file.suffix == ".json":
            factory_name = factory_names.get(file.directory[:-1], "")
            yield CodeArtifact(kind, file.stem, file.path, partial(_load_properties, file), factory_name)


def _load_properties(file: SourceFile) -> dict[str, Json]:
    properties = lowercase_keys(file.parse_json()).get("properties")
    if not isinstance(properties, dict):
        raise FlowxError(f"{file.path}: `properties` is missing or is not an object")
    return properties
