"""The DeltaTable API."""

from flowx_rules.languages.python.effects import NO_REFERENCES
from flowx_rules.languages.python.libraries.spark_tables import (
    PATH_QUALIFIER,
    clear_target,
    declare_table_location,
    find_write_targets,
    read_table,
    split_table_name,
    write_table,
)
from flowx_rules.languages.python.registry import Call, register_fallback, register_function
from flowx_rules.languages.python.values import DataFrame, Unknown, Value


@register_function("DeltaTable", "forName forPath")
def open_table(call: Call) -> Value:
    call.session.record_possible_failure()
    text = call.get_text(1, "path", "tableOrViewName")
    name = split_table_name(text) if call.method == "forName" else (PATH_QUALIFIER, text)
    return call.session.create_handle("delta_table", name=name, alias=None)


@register_function("delta_table", "alias")
def set_alias(call: Call) -> Value:
    return call.session.create_handle("delta_table", name=call.receiver.state["name"], alias=call.get_argument(0))


@register_function("delta_table", "toDF")
def read_delta_table(call: Call) -> Value:
    table = read_table(call.session, call.receiver.state["name"])
    alias = call.receiver.state["alias"]
    return table if alias is None else DataFrame(table.reads, "alias", (table, alias))


@register_function("delta_table", "merge", accepts_choices=True)
def start_merge(call: Call) -> Value:
    source, condition = call.get_argument(0, "source"), call.get_argument(1, "condition")
    return call.session.create_handle(
        "delta_merge", **call.receiver.state, source=source, condition=condition, clauses=()
    )


@register_function("dataframe", "mergeInto", accepts_choices=True)
def start_dataframe_merge(call: Call) -> Value:
    name, condition = split_table_name(call.get_text(0, "table")), call.get_argument(1, "condition")
    return call.session.create_handle(
        "delta_merge", name=name, alias=None, source=call.receiver, condition=condition, clauses=()
    )


@register_fallback("delta_merge")
def add_merge_clause(call: Call) -> Value:
    """A clause is its method's name with its condition and its assignments."""
    state = call.receiver.state
    clause = (call.method, call.get_argument(0, "condition"), call.get_argument(1, "set", "values"))
    return call.session.create_handle("delta_merge", **{**state, "clauses": (*state["clauses"], clause)})


@register_function("delta_merge", "execute merge")
def run_merge(call: Call) -> None:
    state = call.receiver.state
    reads = call.session.find_reads((state["source"], state["condition"], state["clauses"]))
    merge = DataFrame(reads, "merge", (state["source"], state["alias"], state["condition"], state["clauses"]))
    write_table(call.session, reads, state["name"], merge)


@register_function("delta_table", "update updateExpr", accepts_choices=True)
def update_table(call: Call) -> None:
    reads = call.session.find_reads((*call.arguments, *call.keywords.values()))
    clause = ("whenMatchedUpdate", call.get_argument(0, "condition"), call.get_argument(1, "set"))
    update = DataFrame(reads, "merge", (None, call.receiver.state["alias"], None, (clause,)))
    write_table(call.session, reads, call.receiver.state["name"], update)


@register_function("delta_table", "delete", accepts_choices=True)
def delete_rows(call: Call) -> None:
    for target in find_write_targets(call.session, call.receiver.state["name"]):
        clear_target(call.session, target)


@register_function("delta_table", "clone")
def clone_table(call: Call) -> None:
    source, target = read_table(call.session, call.receiver.state["name"]), call.get_text(0, "target")
    name = (PATH_QUALIFIER, target) if "/" in target else split_table_name(target)
    write_table(call.session, source.reads, name, source)


@register_function("delta_table", "restoreToVersion restoreToTimestamp", accepts_choices=True)
def restore_table(call: Call) -> None:
    write_table(call.session, NO_REFERENCES, call.receiver.state["name"], None)


@register_fallback("delta_table")
def maintain_table(call: Call) -> Value:
    """`history`, `detail`, `vacuum` and `optimize` move no data."""
    return Unknown()


@register_function("DeltaTable", "create createIfNotExists createOrReplace replace", accepts_choices=True)
def create_table_builder(call: Call) -> Value:
    return call.session.create_handle("delta_builder")


@register_fallback("delta_builder", accepts_choices=False)
def configure_table_builder(call: Call) -> Value:
    state = call.receiver.state
    if call.method in ("tableName", "location"):
        call.session.store_value(state, call.method, call.get_text(0))
    elif call.method == "execute" and type(state.get("tableName")) is type(state.get("location")) is str:
        declare_table_location(call.session, split_table_name(state["tableName"]), state["location"])
    return call.receiver
