import json
import random
from pathlib import Path

import jsonschema
import pytest

from flowx_rules import FlowxError, analyse
from flowx_rules.insights.merge import save_inventory
from flowx_rules.inventory import get_inventory_path, serialize_inventory

ROOT = Path(__file__).parents[2]
TEMPLATES = sorted(path for path in (ROOT / "tests" / "golden").glob("*/*/export.json") if "input" not in path.parts)


def shuffle_json(value, generator, key=None):
    """Shuffle the parts of `value` whose order is insignificant: members, resources and activities."""
    if isinstance(value, dict):
        return {
            name: shuffle_json(value[name], generator, name) for name in generator.sample(sorted(value), len(value))
        }
    if isinstance(value, list):
        items = [shuffle_json(item, generator) for item in value]
        is_unordered = key in ("resources", "dependsOn") or str(key).lower().endswith("activities")
        return generator.sample(items, len(items)) if is_unordered else items
    return value


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.parent.name)
def test_output_is_independent_of_input_order_and_engine(template, tmp_path):
    reordered = tmp_path / "export.json"
    reordered.write_text(json.dumps(shuffle_json(json.loads(template.read_bytes()), random.Random(1))))
    compiled_inventory = analyse(template, min_confidence="possible", engine="compiled").inventory()
    pydatalog_inventory = analyse(reordered, min_confidence="possible", engine="pydatalog").inventory()
    assert serialize_inventory(compiled_inventory) == serialize_inventory(pydatalog_inventory)


def test_inventory_conforms_to_its_published_schema(example):
    schema = json.loads((ROOT / "docs" / "inventory.schema.json").read_bytes())
    inventory = analyse(example, min_confidence="possible").inventory()
    jsonschema.validate(inventory, schema)
    assert inventory["lineage"].keys() == schema["properties"]["lineage"]["properties"].keys()


def test_flowx_inventory_only_gains_lineage(example, tmp_path):
    flowx_inventory = {"source": "adf", "pipelines": [{"name": "Theirs"}], "summary": {"pipeline_count": 1}}
    path = get_inventory_path(tmp_path)
    path.parent.mkdir()
    path.write_text(json.dumps(flowx_inventory))
    inventory = analyse(example).inventory()
    for _ in range(2):
        save_inventory(inventory, tmp_path)
        assert json.loads(path.read_text()) == flowx_inventory | {"lineage": inventory["lineage"]}


def test_invalid_inventory_is_not_overwritten(example, tmp_path):
    path = get_inventory_path(tmp_path)
    path.parent.mkdir()
    path.write_text('{"insights": ')
    with pytest.raises(FlowxError, match=r"inventory\.json:1"):
        save_inventory(analyse(example).inventory(), tmp_path)
    assert path.read_text() == '{"insights": '
