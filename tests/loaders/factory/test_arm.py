import pytest
from loaders.factory.samples import (
    FACTORY_TYPE,
    make_activity,
    make_parameter_file,
    make_reference,
    make_resource,
    make_template,
    write_files,
)

from flowx_rules.errors import FlowxError
from flowx_rules.symbolic.slots import SlotKind, find_slots, replace_slots

PARAMETERS = {
    "Env": {"type": "string", "defaultValue": "dev"},
    "Lake": {"type": "string", "defaultValue": "[concat(parameters('env'), 'lake')]"},
    "Blank": {"type": "string", "defaultValue": ""},
    "Open": {"type": "string"},
    "Secret": {"type": "secureString", "defaultValue": "canary"},
}
VARIABLES = {"left": "[", "zones": {"All": ["raw", "[parameters('Env')]"]}}
FULL = "ARMTemplateForFactory.json"


def make_value_template(value, variables=VARIABLES):
    body = {"activities": [make_activity("Set", "SetVariable", value=value)]}
    service = {"type": "AzureSqlDatabase", "typeProperties": {"connectionString": value}}
    return make_template(
        make_resource("pipeline", "P", body),
        make_resource("linkedService", "Db", service),
        variables=variables,
        **PARAMETERS,
    )


def get_variable_value(export):
    value = export.factories[0].pipelines["p"].activities[0].type_properties["value"]
    return replace_slots(value, lambda slot: f"<{slot.origin.partition('#')[0]}>") if isinstance(value, str) else value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[stg].Orders", "[stg].Orders"),
        ("[stg].[Orders]", "[stg].[Orders]"),
        ("[[stg].[Orders]", "[stg].[Orders]"),
        ("[[stg].Orders", "[[stg].Orders"),
        ("[concat(variables('left'), 'stg].[Orders]')]", "[stg].[Orders]"),
        ("[CONCAT( Parameters('ENV') ,\n'-it''s', 7)]", "dev-it's7"),
        ("[parameters('Lake')]", "devlake"),
        ("[parameters('Blank')]", ""),
        ("[format('@concat(''{0}/{{x}}'', item())', parameters('Env'))]", "@concat('dev/{x}', item())"),
        ("[variables('zones').all[1]]", "dev"),
        ("[concat(variables('zones')['All'], createArray(1))]", ["raw", "dev", 1]),
        ("[if(equals(parameters('Env'), 'dev'), 'a', variables('zones').missing)]", "a"),
        ("[replace(toUpper(last(split('a/b-c', '/'))), '-', '_')]", "B_C"),
        ("[substring('abcdef', add(1, 1), length('xy'))]", "cd"),
        ("[union(json('{\"a\": 1}'), createObject('b', true()))]", {"a": 1, "b": True}),
        ("[uri('https://a.example.org/x/', 'y')]", "https://a.example.org/x/y"),
        (
            "[resourceId('g', 'Microsoft.Storage/storageAccounts', 'a')]",
            "/providers/Microsoft.Storage/storageAccounts/a",
        ),
        ("[toLower(concat('HTTPS://', parameters('open'), '.X'))]", "https://<Open>.x"),
        ("[resourceGroup().location]", "<resourceGroup().location>"),
        ("[take(parameters('Open'), 3)]", "<take()>"),
        ("[if(empty(parameters('Open')), 'a', 'b')]", "<if()>"),
        ("[own.function(1)]", "<own.function()>"),
        ("[parameters('Secret')]", "<Secret>"),
    ],
)
def test_expression_is_evaluated(load_files, text, value):
    export = load_files({FULL: make_value_template(text)})
    assert (get_variable_value(export), export.warnings) == (value, ())


@pytest.mark.parametrize("text", ["[concat('canary', ]", "[substring(1, 'canary')]", "[variables('zones').missing]"])
def test_invalid_expression_becomes_a_slot_with_a_warning(load_files, text):
    export = load_files({FULL: make_value_template(text)})
    (slot,) = find_slots(export.factories[0].linked_services["db"].type_properties["connectionString"])
    (warning,) = export.warnings
    assert slot.kind is SlotKind.DEPLOYMENT
    assert "canary" not in warning + slot.origin


def test_secure_value_is_resolved_only_in_a_linked_service(load_files):
    export = load_files({FULL: make_value_template("[parameters('Secret')]")})
    assert export.factories[0].linked_services["db"].type_properties == {"connectionString": "canary"}


def test_expressions_are_not_evaluated_outside_a_template(load_files):
    body = {"activities": [make_activity("Set", "SetVariable", value="[[parameters('a')]")]}
    assert (
        get_variable_value(load_files({"pipeline/P.json": {"name": "P", "properties": body}})) == "[[parameters('a')]"
    )


@pytest.mark.parametrize(
    ("name", "parameter_file_name"),
    [
        (FULL, "ArmTemplateParametersForFactory.json"),
        ("TemplateForWorkspace.json", "TemplateParametersForWorkspace.json"),
        ("arm_template.json", "arm_template_parameters.json"),
        ("sales.json", "sales.parameters.json"),
        ("template.json", "parameters.json"),
    ],
)
def test_adjacent_parameter_file_is_applied(load_files, name, parameter_file_name):
    files = {name: make_value_template("[parameters('Lake')]"), parameter_file_name: make_parameter_file(ENV="test")}
    assert get_variable_value(load_files(files)) == get_variable_value(load_files(files, entry_path=name)) == "testlake"


def test_parameters_option_replaces_the_adjacent_file(load_files, tmp_path):
    files = {"a.json": make_value_template("[concat(parameters('Env'), parameters('Open'))]")}
    files["a.parameters.json"] = make_parameter_file(Env="test", Open="!")
    write_files(tmp_path, {"prod.json": make_parameter_file(Env="prod")})
    assert get_variable_value(load_files(files, parameters=tmp_path / "prod.json")) == "prod<Open>"


def test_stage_parameter_file_is_reported_and_not_applied(load_files):
    export = load_files(
        {
            "a.json": make_value_template("[parameters('Env')]"),
            "a.parameters.prod.json": make_parameter_file(Env="prod"),
        }
    )
    assert (get_variable_value(export), export.warnings) == (
        "dev",
        ("a.parameters.prod.json: not applied; choose it with --parameters",),
    )


def test_key_vault_reference_overrides_the_default(load_files):
    parameter_file_name = {"parameters": {"Env": {"reference": {"secretName": "env"}}}}
    assert (
        get_variable_value(
            load_files({"a.json": make_value_template("[parameters('Env')]"), "a.parameters.json": parameter_file_name})
        )
        == "<Env>"
    )


@pytest.mark.parametrize("parameter", ["Open", "Blank"])
def test_unresolved_name_parameter_is_replaced_by_its_name(load_files, parameter):
    text = f"[parameters('{parameter}')]"
    dataset = make_resource(
        "dataset",
        "D",
        {"type": "Json", "linkedServiceName": make_reference(text), "typeProperties": "[parameters('Open')]"},
    )
    named = {**make_resource("pipeline", "", {}), "name": f"[concat(parameters('factoryName'), '/', {text[1:-1]})]"}
    (factory,) = load_files({"Title.json": make_template(dataset, named, factory=None, **PARAMETERS)}).factories
    assert (factory.name, factory.has_declared_name) == ("Title", False)
    assert factory.datasets["d"].linked_service.name == factory.pipelines[parameter.lower()].name == parameter


def test_nested_resources_modules_and_conditions(load_files):
    child = {"type": "pipelines", "name": "Child", "properties": {}}
    module = {
        "expressionEvaluationOptions": {"scope": "inner"},
        "parameters": {"title": {"value": "[parameters('Env')]"}},
        "template": {
            "resources": {
                "one": {**child, "type": f"{FACTORY_TYPE}/pipelines", "name": "[concat('shop/', parameters('title'))]"}
            }
        },
    }
    resources = [
        {"type": FACTORY_TYPE, "name": "shop", "resources": [child]},
        {"type": "Microsoft.Resources/deployments", "properties": module},
        {**make_resource("pipeline", "Never", {}), "condition": "[equals(parameters('Env'), 'prod')]"},
    ]
    (factory,) = load_files({FULL: make_template(*resources, **PARAMETERS)}).factories
    assert (factory.name, factory.platform, list(factory.pipelines)) == ("shop", "datafactory", ["child", "dev"])


def make_variable_chain(step, length=40):
    return {"v0": "x"} | {f"v{n + 1}": step(f"variables('v{n}')") for n in range(length)}


@pytest.mark.parametrize(
    ("text", "variables", "message"),
    [
        ("[variables('v40')]", {"v40": "[variables('v40')]"}, "refers to itself"),
        ("[variables('v40')]", make_variable_chain(lambda last: [f"[{last}]", f"[{last}]"]), "expand past the limit"),
        ("[" + "string(" * 2000 + "1" + ")" * 2000 + "]", {}, "nests deeper than the limit"),
    ],
    ids=["cycle", "doubling", "nesting"],
)
def test_unbounded_expressions_are_rejected(load_files, text, variables, message):
    with pytest.raises(FlowxError, match=rf"resources\[0\]: .*{message}"):
        load_files({FULL: make_value_template(text, variables)})


def test_oversized_text_becomes_a_slot(load_files):
    export = load_files(
        {FULL: make_value_template("[variables('v40')]", make_variable_chain(lambda last: f"[concat({last}, {last})]"))}
    )
    assert "longer than the limit" in export.warnings[0]
    assert set(get_variable_value(export).split("<concat()>")) == {""}
