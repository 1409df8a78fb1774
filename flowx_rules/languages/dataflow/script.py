"""Evaluates the sources, sinks and flowlet calls of a script, for one set of arguments."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow.evaluator import DataFlowEvaluator, ParameterDeclaration
from flowx_rules.languages.dataflow.parser import quote_string
from flowx_rules.languages.dataflow.properties import LOCATION_PROPERTIES, PATH_BY_COLUMN_PROPERTY, coerce_property
from flowx_rules.languages.dataflow.statements import ScriptError, Statement, get_statements, split_arguments

_PROPERTY = re.compile(r"\$?(?P<name>\w++|\{[^{}]*+\})\s*+(?::|=(?!=))(?P<code>.*)", re.DOTALL)
_INDEX = re.compile("[0-9]{1,4}")
_PARTITION_BY_KEY = re.compile(r"partitionBy\(\s*'key'", re.IGNORECASE)
_DECLARATION = re.compile(
    r"""(?P<name>\w++) \s++ as \s++
        (?P<type> (?: decimal\s*+\(\s*+\d++\s*+,\s*+\d++\s*+\) | \w++ | \[[^()]*\] ) (?:\[\])*+ )
        \s*+ (?P<default>\(.*)?""",
    re.DOTALL | re.VERBOSE | re.IGNORECASE,
)


class ScriptEndpoint(Struct, frozen=True):
    kind: Literal["source", "sink"]
    properties: Mapping[str, Json]


class ScriptDiagnostic(Struct, frozen=True):
    stream: str  # Empty if the diagnostic is not about one stream.
    message: str  # Starts with the script's line, and quotes no value.


class EvaluatedScript(Struct, frozen=True):
    endpoints: Mapping[str, ScriptEndpoint]
    flowlet_arguments: Mapping[str, Mapping[str, Json]]  # By stream name, in the form of `arguments`.
    diagnostics: tuple[ScriptDiagnostic, ...]
    input_orders: Mapping[str, int]  # The 0-based index of each input stream of a flowlet.
    evaluator: DataFlowEvaluator  # Holds the parameter values of this invocation.


class _Property(Struct, frozen=True):
    name: str
    code: str
    line: int


def evaluate_script(script: str, arguments: Mapping[str, Json], origin: str) -> EvaluatedScript:
    """Evaluate the location properties of each source and sink. Invalid input gives `diagnostics`, not an exception.

    `arguments` are the activity's parameter values. A string among them is data flow code.
    `origin` identifies this invocation in the slots that are created for unknown values.
    """
    return _ScriptEvaluator(get_statements(script), arguments, origin).evaluate_statements()


def _iter_properties(statement: Statement) -> Iterator[_Property]:
    """Yield the arguments of the form `name: value` or `name = value`."""
    for argument in split_arguments(statement.body):
        if match := _PROPERTY.match(argument.text):
            name, code = match.groups()
            yield _Property(name.strip("{}"), code.strip(), statement.line + argument.lines_before)


class _ScriptEvaluator:
    def __init__(self, statements: tuple[Statement, ...], arguments: Mapping[str, Json], origin: str) -> None:
        self._statements = statements
        self._by_name = {statement.name: statement for statement in statements}
        self._declarations: dict[str, ParameterDeclaration] = {}
        self._evaluator = DataFlowEvaluator(self._declarations, arguments, origin)
        self._diagnostics: list[ScriptDiagnostic] = []

    def evaluate_statements(self) -> EvaluatedScript:
        endpoints, flowlet_arguments, input_orders = {}, {}, {}
        for statement in self._statements:
            try:
                match statement.operation:
                    case "parameters":
                        self._declare_parameters(statement)
                    case "source":
                        endpoints[statement.name] = ScriptEndpoint("source", self._evaluate_properties(statement))
                    case "sink":
                        endpoints[statement.name] = ScriptEndpoint("sink", self._evaluate_sink_properties(statement))
                    case "input":
                        codes = (item.code for item in _iter_properties(statement) if item.name == "order")
                        input_orders[statement.name] = next((int(code) for code in codes if _INDEX.fullmatch(code)), 0)
                    case "compose":
                        flowlet_arguments[statement.name] = self._evaluate_flowlet_arguments(statement)
                    case "":
                        raise ScriptError("a statement is malformed, or leaves a quote, brace or comment open")
            except ScriptError as error:
                self._add_diagnostic(statement, statement.line, str(error))
        if sum(not statement.operation for statement in self._statements) >= limits.UNREADABLE_FLOW_STATEMENTS:
            self._diagnostics.append(
                ScriptDiagnostic(
                    "",
                    f"line {self._statements[-1].line}: too many errors; the rest of the script is skipped",
                )
            )
        return EvaluatedScript(endpoints, flowlet_arguments, tuple(self._diagnostics), input_orders, self._evaluator)

    def _add_diagnostic(self, statement: Statement, line: int, message: str) -> None:
        self._diagnostics.append(ScriptDiagnostic(statement.name, f"line {line}: {message}"))

    def _declare_parameters(self, block: Statement) -> None:
        for argument in split_arguments(block.body):
            # A structure type does not match, so its parameter is treated as having no default.
            if match := _DECLARATION.match(argument.text):
                self._declarations[match["name"].lower()] = ParameterDeclaration(
                    match["type"].lower(), match["default"] or ""
                )

    def _evaluate_code(self, statement: Statement, script_property: _Property) -> Json:
        try:
            return self._evaluator.evaluate_code(script_property.code)
        except ScriptError as error:
            return self._create_error_slot(statement, script_property, str(error))

    def _evaluate_property(self, statement: Statement, script_property: _Property) -> Json:
        try:
            return coerce_property(script_property.name, self._evaluate_code(statement, script_property))
        except ScriptError as error:
            message = str(error)
        except TypeError, ValueError:
            message = "the value is null or of the wrong type"
        return coerce_property(script_property.name, self._create_error_slot(statement, script_property, message))

    def _create_error_slot(self, statement: Statement, script_property: _Property, message: str) -> str:
        """Add a diagnostic and return a slot. Omitting the property would give the endpoint a wrong location."""
        self._add_diagnostic(statement, script_property.line, f"{script_property.name}: {message}")
        return self._evaluator.create_slot(f"{statement.name}.{script_property.name}")

    def _evaluate_properties(self, statement: Statement) -> dict[str, Json]:
        return {
            name: self._evaluate_property(statement, replace(script_property, name=name))
            for script_property in _iter_properties(statement)
            if (name := LOCATION_PROPERTIES.get(script_property.name.lower()))
        }

    def _evaluate_sink_properties(self, sink: Statement) -> dict[str, Json]:
        properties = self._evaluate_properties(sink)
        if any(_PARTITION_BY_KEY.match(argument.text) for argument in split_arguments(sink.body)):
            properties["byKey"] = True
        for column_property, path_property in PATH_BY_COLUMN_PROPERTY.items():
            if (column := properties.get(column_property)) and (script_property := self._find_derivation(sink, column)):
                properties[path_property] = self._evaluate_property(sink, replace(script_property, name=path_property))
        return properties

    def _find_derivation(self, sink: Statement, column: str) -> _Property | None:
        """Return the last `derive` assignment to `column`, or None if a later transformation can change the column."""
        assignment = re.compile(rf"(?<!\w){re.escape(column)}\}}?\s*=(?!=)", re.IGNORECASE)
        step = sink
        for _ in range(limits.EXPRESSION_NESTING):
            upstream = self._by_name.get(step.inputs[0]) if step.inputs else None
            if upstream is None or upstream.operation in ("union", "compose"):
                break
            step = upstream
            if assignment.search(step.body):
                assignments = (
                    script_property
                    for script_property in _iter_properties(step)
                    if script_property.name.lower() == column.lower()
                )
                return next(assignments, None) if step.operation == "derive" else None
        return None

    def _evaluate_flowlet_arguments(self, call: Statement) -> dict[str, Json]:
        values = {
            item.name: self._evaluate_code(call, item) for item in _iter_properties(call) if item.name != "composition"
        }
        return {name: quote_string(value) if isinstance(value, str) else value for name, value in values.items()}
