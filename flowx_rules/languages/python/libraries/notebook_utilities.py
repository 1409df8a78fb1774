"""`dbutils`, `mssparkutils` and `notebookutils`: widgets, secrets, linked services, variables, mounts and exit."""

import json

from flowx_rules.languages.python.conversions import convert_from_json, convert_to_text
from flowx_rules.languages.python.effects import Connection
from flowx_rules.languages.python.libraries.rows import create_row
from flowx_rules.languages.python.registry import Call, register_function
from flowx_rules.languages.python.values import Unknown, Value
from flowx_rules.symbolic.secrets import reveal_secret_name
from flowx_rules.symbolic.slots import has_slot


@register_function("utils.widgets", "text dropdown combobox multiselect")
def declare_widget(call: Call) -> None:
    name = call.get_text(0, "name")
    if name not in call.session.widgets:
        call.session.store_value(call.session.widgets, name, call.get_text(1, "defaultValue"))


@register_function("utils.widgets", "get getArgument")
@register_function("builtins", "getArgument")
def get_widget(call: Call) -> Value:
    session, name = call.session, call.get_text(0, "name")
    if name in session.widgets:
        return session.narrow_value(session.widgets[name])
    if len(call.arguments) > 1:
        return call.arguments[1]
    if session.try_block is not None and session.try_block.is_short:
        raise session.raise_exception()  # The code probes for the widget, and its handler supplies a default.
    return session.get_cluster_setting(name)


@register_function("utils.widgets", "getAll")
@register_function("utils.notebook.entry_point", "getCurrentBindings")
def get_widgets(call: Call) -> Value:
    return call.session.create_dict(call.session.widgets)


@register_function("utils.notebook", "exit", accepts_choices=True)
@register_function("builtins sys", "exit quit", accepts_choices=True)
def exit_notebook(call: Call) -> None:
    session = call.session
    value = session.map_values(
        lambda option: convert_to_text(session, option), call.get_argument(0, "value", default="")
    )
    raise session.record_jump(session.exit_target, value)


@register_function("utils.secrets", "get")
@register_function("utils.credentials", "getSecret getSecretWithLS")
@register_function("secret_client", "get_secret")
def get_secret(call: Call) -> Value:
    """The value is unknown. Its name identifies a store if a linked service uses the same secret."""
    call.session.record_possible_failure()
    secret = Unknown()
    secret.connection = Connection(
        secret=reveal_secret_name(call.get_text(0 if call.receiver else 1, "key", "secret", "name"))
    )
    secret.derive_result("value").connection = secret.connection
    return secret


@register_function("azure.keyvault.secrets", "SecretClient", accepts_choices=True)
def create_secret_client(call: Call) -> Value:
    return call.session.create_handle("secret_client")


@register_function("utils.credentials", "getFullConnectionString getConnectionString getConnectionStringOrCreds")
def get_connection_string(call: Call) -> Value:
    session, name = call.session, call.get_text(0, "linkedService")
    session.record_possible_failure()
    credentials = Unknown()
    service = session.host.describe_linked_service(name)
    if service and service.address.startswith("https://") and call.method == "getFullConnectionString":
        return f"url={service.address};{session.get_slot(credentials)}"
    credentials.connection = Connection(linked_service=name)
    return credentials


@register_function("utils.credentials", "getPropertiesAll")
def get_linked_service_properties(call: Call) -> Value:
    service = call.session.host.describe_linked_service(call.get_text(0, "linkedService"))
    if service is None or not service.address:
        return Unknown()
    return json.dumps({"Endpoint": service.address, "Database": service.database}, ensure_ascii=False)


@register_function("utils.variableLibrary", "getLibrary")
def open_variable_library(call: Call) -> Value:
    return call.session.create_handle("variable_library", name=call.get_text(0, "variableLibraryName"))


@register_function("variable_library", "getVariable __getitem__ __getattr__")
@register_function("utils.variableLibrary", "get")
def get_library_variable(call: Call) -> Value:
    """Without a library, the argument has the form `$(/**/library/variable)`."""
    session, name = call.session, call.get_text(0)
    library, name = (call.receiver.state["name"], name) if call.receiver else ["", *name.rstrip(")").split("/")][-2:]
    session.record_possible_failure()
    if has_slot(library + name):
        return Unknown()
    return convert_from_json(session, session.host.get_library_variable(library, name, session.cell.file))


@register_function("utils.fs", "mount updateMount")
def mount_storage(call: Call) -> Value:
    source, mount_point = call.get_text(0, "source"), call.get_text(1, "mount_point", "mountPoint")
    call.session.record_possible_failure()
    call.session.effects.mounts["/" + mount_point.removeprefix("dbfs:").strip("/")] = source.rstrip("/")
    return Unknown()


@register_function("utils.fs", "getMountPath")
def get_mount_path(call: Call) -> Value:
    return "/synfs/job/" + call.get_text(0, "mountPoint").strip("/")


@register_function("utils.lakehouse", "get getWithProperties")
def get_lakehouse(call: Call) -> Value:
    name = call.get_text(0, "name")
    path = f"abfss://workspace@onelake.dfs.fabric.microsoft.com/{name}.Lakehouse"
    lakehouse = create_row(call.session, {"id": f"{name}.Lakehouse", "displayName": name, "workspaceId": "workspace"})
    lakehouse["properties"] = call.session.create_dict({"abfsPath": path})
    return lakehouse if name else Unknown()
