"""The properties that locate a source or sink. No other property is evaluated, which keeps credentials out."""

from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow.functions import FUNCTIONS, check_length, convert_to_text

_TEXT_PROPERTIES = (
    *("format", "store"),
    *("fileSystem", "container", "bucket", "folderPath", "fileName", "filePattern"),
    *("rowUrlColumn", "rowFolderUrlColumn"),
    *("database", "databaseType", "schemaName", "tableName", "query", "procedureName"),
    *("entity", "entityPath", "manifestName", "manifestType"),
    *("objectName", "context", "resourceName", "httpMethod"),
)
_LIST_PROPERTIES = (
    "wildcardPaths",
    "moveFiles",
    "partitionFileNames",
    "preSQLs",
    "postSQLs",
    "preCommands",
    "postCommands",
)
_FLAG_PROPERTIES = (
    "fileList",
    "purgeFiles",
    "truncate",
    "recreate",
    "insertable",
    "updateable",
    "upsertable",
    "deletable",
)

LOCATION_PROPERTIES = {name.lower(): name for name in (*_TEXT_PROPERTIES, *_LIST_PROPERTIES, *_FLAG_PROPERTIES)}

# Maps a sink property that names a path column to the synthetic property that holds the column's value.
PATH_BY_COLUMN_PROPERTY = {"rowUrlColumn": "rowUrl", "rowFolderUrlColumn": "rowFolderUrl"}


def coerce_property(name: str, value: Json) -> Json:
    """Convert `value` to the type of the property `name`: text, a list of texts, or a flag (a slot if unknown).

    Raises TypeError or ValueError if `value` cannot be converted.
    """
    if name in _FLAG_PROPERTIES:
        return FUNCTIONS["toboolean"](value)
    if name in _LIST_PROPERTIES:
        return [_convert_to_bounded_text(item) for item in (value if isinstance(value, list) else [value])]
    return _convert_to_bounded_text(value)


def _convert_to_bounded_text(value: Json) -> str:
    text = convert_to_text(value)
    check_length(len(text))
    return text
