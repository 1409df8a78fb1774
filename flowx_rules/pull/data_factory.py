"""Pulls a Data Factory or a Synapse workspace, whose APIs have the same shape."""

from collections.abc import Iterator, Mapping
from functools import partial
from urllib.parse import quote

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.pull.connection import Connection
from flowx_rules.pull.source import Download, Files, Period, escape_file_name, serialize_definition

# The Git directory of each collection.
_SHARED_DIRECTORIES = {
    "pipelines": "pipeline",
    "datasets": "dataset",
    "linkedservices": "linkedService",
    "dataflows": "dataflow",
    "triggers": "trigger",
}
_DIRECTORIES = {
    "datafactory": _SHARED_DIRECTORIES | {"adfcdcs": "adfcdc"},
    "synapse": _SHARED_DIRECTORIES
    | {"notebooks": "notebook", "sqlScripts": "sqlscript", "sparkJobDefinitions": "sparkJobDefinition"},
}


class FactorySource:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._target = connection.target

    def list_downloads(self) -> list[Download]:
        downloads = [
            Download(collection, partial(self._fetch_collection, collection, directory))
            for collection, directory in _DIRECTORIES[self._target.platform].items()
        ]
        if self._target.platform == "datafactory":
            downloads.append(Download("globalParameters", self._fetch_global_parameters))
        return downloads

    def iter_pipeline_runs(self, period: Period) -> Iterator[Mapping[str, Json]]:
        return self._connection.iter_items("/queryPipelineRuns", period.build_query())

    def iter_activity_runs(self, pipeline: str, run_id: str, period: Period) -> Iterator[Mapping[str, Json]]:
        path = f"/pipelineruns/{quote(run_id, safe='')}/queryActivityruns"
        if self._target.platform == "synapse":
            path = f"/pipelines/{quote(pipeline, safe='')}{path}"
        return self._connection.iter_items(path, period.build_query())

    def _fetch_collection(self, collection: str, directory: str) -> Files:
        files = {}
        for resource in self._connection.iter_items(f"/{collection}"):
            name, properties = str(resource.get("name")), dict(get_object(resource, "properties"))
            if collection == "notebooks":  # Cell outputs hold the user's data.
                properties["cells"] = [{**cell, "outputs": []} for cell in get_objects(properties.get("cells"))]
            definition = {"name": name, "properties": properties}
            files[f"{directory}/{escape_file_name(name)}.json"] = serialize_definition(definition)
        return files

    def _fetch_global_parameters(self) -> Files:
        parameters: dict[str, Json] = {}
        for resource in self._connection.iter_items("/globalParameters"):
            parameters |= get_object(resource, "properties")
        definition = {"name": self._target.name, "properties": {"globalParameters": parameters}}
        return {f"factory/{self._target.name}.json": serialize_definition(definition)}
