"""Slicing and memoization are optimizations: they must not change what is recorded."""

from pathlib import Path

import pytest

from flowx_rules.interpreter import ExternalInputs, interpret_export, slicing
from flowx_rules.interpreter.activities.registry import HANDLERS, iter_location_inputs
from flowx_rules.interpreter.memoization import ActivityMemo
from flowx_rules.loaders.factory import read_repository

ROOT = Path(__file__).parents[2]
GOLDEN_EXPORTS = sorted(ROOT.glob("tests/golden/[vf]*/*/export.json"))
# Without slicing, `many_call_paths` exceeds the invocation budget by design.
EXPORTS = [ROOT / "examples" / "shop", *(path for path in GOLDEN_EXPORTS if path.parent.name != "many_call_paths")]


def iter_all_inputs(factory_context, activity):
    yield from iter_location_inputs(factory_context, activity)
    yield activity.type_properties


def collect_records(export, repository):
    trace = interpret_export(export, ExternalInputs(repository=repository))
    accesses = {(access.pipeline, access.activity, access.access, access.location.id) for access in trace.accesses}
    return accesses, trace.code_calls


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.parent.name)
def test_handlers_declare_every_input(path, monkeypatch):
    export, repository = read_repository([path])
    optimized_records = collect_records(export, repository)
    monkeypatch.setattr(slicing, "iter_location_inputs", iter_all_inputs)
    monkeypatch.setattr(ActivityMemo, "compute_key", lambda *arguments: None)
    assert optimized_records == collect_records(export, repository)


def test_every_data_activity_type_has_handler(shop):
    data_types = {row["Type"] for row in shop.query('effect(Type, "data")')}
    assert "Copy" in data_types
    assert data_types <= HANDLERS.keys()
