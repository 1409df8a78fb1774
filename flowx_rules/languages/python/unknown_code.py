"""Decides whether a call of code that is neither in the repository nor modelled may access data."""

import re
import sys

from flowx_rules.languages.python.registry import Call
from flowx_rules.languages.python.values import Choice, DataFrame, External, Value

# The root under which names that the code never defines are represented.
UNDEFINED = "undefined"

# Libraries that access no tables or files, apart from their modelled functions.
_HARMLESS_LIBRARIES = frozenset(
    """
    IPython PIL adal aiohttp altair applicationinsights attr attrs bokeh bs4 cerberus chardet chispa croniter
    cryptography date date_time dateutil delta DeltaTable faker fuzzywuzzy get_utils great_expectations holidays httpx
    ipywidgets iso8601 jinja2 jsonschema jwt lightgbm loguru lxml matplotlib msal nest_asyncio nltk numpy opencensus
    opentelemetry pandas pandera pendulum plotly polars prophet py4j pyarrow pydantic pydeequ pyspark pytest pytz
    requests retry retrying rich scipy seaborn sempy six sklearn spark spark_builder sqlalchemy statsmodels structlog
    tabulate tenacity toml tqdm typing_extensions tzlocal unidecode urllib3 utils xgboost xmltodict yaml
    """.split()  # noqa: SIM905
)
_HARMLESS_PREFIXES = ("azure.identity", "azure.monitor", "azure.core", "azure.keyvault", "azure.mgmt", "com.microsoft")
# Clients of data stores, for which any call that is not modelled may access data.
_DATA_CLIENTS = re.compile(
    r"(azure\.(storage|cosmos|data|datalake|kusto)|boto3|paramiko|pysftp|ftplib|pymongo|google\.cloud|duckdb|adlfs"
    r"|simple_salesforce|office365|smbclient|elasticsearch|dlt|jvm\.org\.apache\.hadoop\.fs\.FileUtil"
    r"|pyspark\.pipelines|polars\.read_database\w*|sempy\.fabric\.read_table|utils\.lakehouse\.loadTable)\b"
)
# The parts of those clients that only build tokens, settings or exceptions.
_CLIENT_HELPERS = re.compile(r"generate_\w+|\w*(?:Permissions|Types|Settings|Properties|Credentials?|Policy|Error)")
# Names of functions that probably open the path that they are given.
_FILE_OPERATION = re.compile(r"read|write|load|save|dump|sink|scan|open|extract|retrieve|dataset|export|^to_", re.I)
_STORAGE_PATH = re.compile(r"(?:abfss?|wasbs?|adl|s3a?|gs|dbfs|synfs):/|/(?:mnt|dbfs|Volumes|lakehouse)/")


def is_known_library(name: str) -> bool:
    """Return whether the dotted `name` is in the standard library, or in a library that is modelled or harmless."""
    root = name.partition(".")[0]
    return root in sys.stdlib_module_names or root in _HARMLESS_LIBRARIES or name.startswith(_HARMLESS_PREFIXES)


def check_library_call(call: Call) -> None:
    """Record a gap if `call`, whose function is not modelled, may access data."""
    name = call.name.removeprefix(f"{UNDEFINED}.")
    if _DATA_CLIENTS.match(name):
        if not _CLIENT_HELPERS.fullmatch(call.method):
            call.session.record_gap(f"the data client `{name}` is not analyzed")
    elif not is_known_library(call.name):
        check_foreign_call(call, name)
    else:
        check_file_operation(call)


def check_file_operation(call: Call) -> None:
    """Record a gap if `call`, whose function is not modelled, probably reads or writes a storage path."""
    for value in (*call.arguments, *call.keywords.values()):
        if type(value) is str and _STORAGE_PATH.match(value) and _FILE_OPERATION.search(call.method):
            call.session.record_gap(f"a storage path is passed to `{call.method}`, which is not analyzed")


def check_foreign_call(call: Call, name: str) -> None:
    """Record a gap if `call` hands data to unknown code. `name` is the callee as users know it, if it has one."""
    if description := _describe_data((*call.arguments, *call.keywords.values()), depth=2):
        callee = f"`{name}`, which is not in the repository" if name else "a function that is selected at run time"
        call.session.record_gap(f"{description} is passed to {callee}")


def _describe_data(values: Value, depth: int) -> str:
    for value in values:
        if type(value) is DataFrame:
            return "a DataFrame"
        if type(value) is External and value.name in ("spark", "utils"):
            return "the Spark session" if value.name == "spark" else "the notebook's utility object"
        if type(value) is str and _STORAGE_PATH.match(value):
            return "a storage path"
        if type(value) is Choice:
            value = [option.value for option in value.options]
        if depth and isinstance(value, (list, tuple, dict)):
            members = list(value.values()) if isinstance(value, dict) else value
            if description := _describe_data(members[:100], depth - 1):
                return description
    return ""
