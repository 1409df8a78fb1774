"""Sentences that describe edges, match kinds and blind spots."""

from flowx_rules.inventory.types import ControlEdge, DataEdge, EventEdge, TriggerEdge

_ACCESS_VERBS = frozendict(read="reads", metadata="checks", delete="deletes")

_MATCH_KIND_DESCRIPTIONS = frozendict(
    identity="Both name the same location in the same store",
    containment="The reader's directory or wildcard covers the written files",
    observed="The locations match with the values of recorded runs",
    inferred="The locations match if an assumption about the repository holds",
    expression="Both build the name in the same way, with <P> for each run-time value",
    binding="The same run-time values, shown as <P>, reach both ends",
    default="The locations match if a pipeline that nothing starts runs with its default parameters",
    event="The write fires a storage trigger, which passes the file to the reader",
    pattern="The names can match, but the export does not show that they do",
)

_DECLARE = "State what it accesses with declared_read and declared_write facts."
_SUPPLY_CODE = "Pass the code with --code PATH, or state what it accesses with declared_read and declared_write facts."
_SUPPLY_VALUES = "Supply the values with --rows or --runs, or declare the locations."

# For each blind spot reason: its name as a plural noun, and its remedy.
_BLIND_SPOTS = frozendict(
    notebook=("notebooks", _SUPPLY_CODE),
    procedure=("stored procedures", "Pass the database project with --code PATH or --sql LINKED_SERVICE=PATH."),
    spark=("Spark jobs", _SUPPLY_CODE),
    script=("script files", _DECLARE),
    function=("Azure Functions", _DECLARE),
    package=("SSIS packages", _DECLARE),
    model=("ML pipelines", _DECLARE),
    dataflow=("Fabric dataflows", _DECLARE),
    web=("web calls", _DECLARE),
    opaque_activity=("other outside code", _DECLARE),
    missing_definition=("missing definitions", "Add the definition to the export, or correct the reference."),
    no_location=("no table or path named", _DECLARE),
    run_time_location=("locations set at run time", _SUPPLY_VALUES),
    run_time_store=("stores chosen at run time", _SUPPLY_VALUES),
    below_written_folder=(
        "reads below a written folder",
        "Declare the path with a declared_write fact.",
    ),
    unreadable_sql=("SQL not fully read", _DECLARE),
    unreadable_code=("code not fully read", _DECLARE),
    ambiguous_code=("code with several candidates", "Select one with --sql or --code, as the detail describes."),
    missing_column=("columns that --rows lacks", "Add the column to the --rows file."),
    unparsable_expression=("unparsable expressions", "Correct the expression that `lint` reports."),
    file_list=("files named in a list", _DECLARE),
    file_commands=("file commands", _DECLARE),
    never_reached=("branches never taken", "If runs with other arguments take the branch, supply them with --runs."),
    crowded_location=("crowded locations", "The asset in the inventory lists every writer and reader."),
    possible_match=("only a possible match", "Show it with --min-confidence possible, or supply --rows or --runs."),
    ambiguous_store=("stores that may be one", "If the two are one store, add a same_store fact."),
    limit=("limits reached", _DECLARE),
)
BLIND_SPOT_CAUSES = frozendict({reason: name for reason, (name, _) in _BLIND_SPOTS.items()})
BLIND_SPOT_REMEDIES = frozendict({reason: remedy for reason, (_, remedy) in _BLIND_SPOTS.items()})


def format_producer(edge: DataEdge | EventEdge) -> str:
    return f"{edge['producer_pipeline']}/{edge['producer_activity']}"


def format_consumer(edge: DataEdge) -> str:
    return f"{edge['consumer_pipeline']}/{edge['consumer_activity']}"


def describe_match_kind(kind: str) -> str:
    """Return a sentence, without its period, on the evidence for an edge of `kind`."""
    return _MATCH_KIND_DESCRIPTIONS.get(kind, "A rule for this kind matches the two locations")


def describe_data_edge(edge: DataEdge) -> str:
    kind = edge["match_kind"]
    verb = _ACCESS_VERBS.get(edge["access"], "reads")
    return (
        f"{format_producer(edge)} writes {edge['match_key']}, and {format_consumer(edge)} {verb} it. "
        f"{describe_match_kind(kind)} ({kind}, {edge['confidence']})."
    )


def describe_call(edge: ControlEdge) -> str:
    waits = "waits for it" if edge["wait_on_completion"] else "does not wait for it"
    sentence = f"{edge['caller_pipeline']}/{edge['activity_name']} calls {edge['callee_pipeline']}, and {waits}."
    return sentence if edge["resolved"] else f"{sentence} The export does not contain that pipeline."


def describe_trigger_edge(edge: TriggerEdge) -> str:
    return f"Trigger {edge['trigger']} starts {edge['pipeline']}."


def describe_event_edge(edge: EventEdge) -> str:
    return (
        f"{format_producer(edge)} writes {edge['match_key']}, "
        f"which fires trigger {edge['trigger']} and so starts {edge['pipeline']}."
    )
