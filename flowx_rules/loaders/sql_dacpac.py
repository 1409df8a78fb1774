"""Reconstructs the SQL definitions of a dacpac from its `model.xml`."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.names import split_name
from flowx_rules.languages.sql.string_functions import quote_literal
from flowx_rules.loaders.sql_xml import parse_xml

_MODULE_KEYWORDS = {
    "SqlProcedure": "PROCEDURE",
    "SqlView": "VIEW",
    "SqlScalarFunction": "FUNCTION",
    "SqlInlineTableValuedFunction": "FUNCTION",
    "SqlMultiStatementTableValuedFunction": "FUNCTION",
    "SqlDmlTrigger": "TRIGGER",
}
_TRIGGER_EVENTS = {"IsInsertTrigger": "INSERT", "IsUpdateTrigger": "UPDATE", "IsDeleteTrigger": "DELETE"}


def convert_model(content: bytes, path: str) -> str:
    """Return a T-SQL script with one batch for each object of the model. Raise FlowxError if it cannot be read."""
    elements = parse_xml(content, path).findall("{*}Model/{*}Element")
    if len(elements) > limits.SCRIPT_DEFINITIONS:
        raise FlowxError(f"{path}: more than the limit of {limits.SCRIPT_DEFINITIONS:,} definitions")
    defaults = {
        _get_reference(element, "ForColumn"): _get_property(element, "DefaultExpressionScript")
        for element in elements
        if element.get("Type") == "SqlDefaultConstraint"
    }
    return "".join(f"{script}\nGO\n" for element in elements if (script := _convert_element(element, defaults)))


def _convert_element(element: Element, defaults: dict[str, str]) -> str:
    element_type, name = element.get("Type", ""), element.get("Name", "")
    if element_type in _MODULE_KEYWORDS:
        return _convert_module(element, _MODULE_KEYWORDS[element_type])
    if element_type == "SqlSynonym":
        return f"CREATE SYNONYM {name} FOR {_get_property(element, 'ForObjectScript')}"
    if element_type == "SqlExternalDataSource":
        return (
            f"CREATE EXTERNAL DATA SOURCE {name} WITH (LOCATION = {quote_literal(_get_property(element, 'Location'))})"
        )
    if element_type not in ("SqlTable", "SqlExternalTable"):
        return ""
    columns = ", ".join(_convert_column(column, defaults) for column in _iter_related(element, "Columns"))
    if element_type == "SqlTable":
        return f"CREATE TABLE {name} ({columns})"
    location = quote_literal(_get_property(element, "Location"))
    data_source = _get_reference(element, "DataSource")
    return f"CREATE EXTERNAL TABLE {name} ({columns}) WITH (LOCATION = {location}, DATA_SOURCE = {data_source})"


def _convert_module(element: Element, keyword: str) -> str:
    """A dacpac that was extracted from a server may lack the header as it was written."""
    implementation = next(_iter_related(element, "FunctionBody"), element)
    body = _get_property(implementation, "BodyScript") or _get_property(implementation, "QueryScript")
    headers = [_get_property(annotation, "HeaderContents") for annotation in implementation.findall("{*}Annotation")]
    header = next(filter(None, headers), None) or _build_header(element, keyword)
    return f"{header}\n{body}" if body else f"{_build_header(element, keyword)} EXTERNAL NAME assembly"


def _build_header(element: Element, keyword: str) -> str:
    if keyword == "TRIGGER":
        events = [event for flag, event in _TRIGGER_EVENTS.items() if _get_property(element, flag) == "True"]
        signature = f"ON {_get_reference(element, 'Parent')} AFTER {', '.join(events)}"
    else:
        signature = ", ".join(map(_convert_parameter, _iter_related(element, "Parameters")))
    return f"CREATE {keyword} {element.get('Name', '')} {signature} AS"


def _convert_parameter(parameter: Element) -> str:
    text = f"{split_name(parameter.get('Name', ''), 'tsql')[-1]} sql_variant"
    if default := _get_property(parameter, "DefaultExpressionScript"):
        text += f" = {default}"
    for flag, keyword in ("IsOutput", "OUTPUT"), ("IsReadOnly", "READONLY"):
        if _get_property(parameter, flag) == "True":
            text += f" {keyword}"
    return text


def _convert_column(column: Element, defaults: dict[str, str]) -> str:
    full_name = column.get("Name", "")
    type_names = [_get_reference(specifier, "Type") for specifier in _iter_related(column, "TypeSpecifier")]
    text = f"[{full_name.rpartition('.[')[2]} {next(filter(None, type_names), 'sql_variant')}"
    if _get_property(column, "IsIdentity") == "True":
        text += " IDENTITY"
    return f"{text} DEFAULT {defaults[full_name]}" if defaults.get(full_name) else text


def _get_property(element: Element, name: str) -> str:
    """A value is an attribute or, for a script, a child element."""
    found = element.find(f"{{*}}Property[@Name='{name}']")
    return "" if found is None else found.get("Value") or found.findtext("{*}Value") or ""


def _iter_related(element: Element, relationship: str) -> Iterator[Element]:
    return element.iterfind(f"{{*}}Relationship[@Name='{relationship}']/{{*}}Entry/{{*}}Element")


def _get_reference(element: Element, relationship: str) -> str:
    reference = element.find(f"{{*}}Relationship[@Name='{relationship}']/{{*}}Entry/{{*}}References")
    return "" if reference is None else reference.get("Name", "")
