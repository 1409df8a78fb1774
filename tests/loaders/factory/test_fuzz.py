"""Mutated exports give a well-typed model or a FlowxError. Set FUZZ_ROUNDS for a longer run."""

import copy
import io
import os
import random
import types
import typing
import zipfile
from collections.abc import Mapping
from functools import cache

import pytest
from loaders.factory.samples import FORMATS, encode_content, make_fabric_files, make_parameter_file, make_template
from loaders.factory.test_arm import make_value_template
from loaders.factory.test_arm_deployment import TABLE_LOOP, TABLES, make_link, make_looped_pipeline
from loaders.factory.test_fabric import CAPTURE, make_copy_job_files, make_library_files
from msgspec import Struct

from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.functions import CONCRETE_FUNCTIONS, SYMBOLIC_FUNCTIONS
from flowx_rules.loaders.factory import read_export
from flowx_rules.model import Factory

SCHEDULE = {"configuration": {"times": ["01:00"], "occurrence": {"weekIndex": "First"}}, "parameters": [{"name": "a"}]}
PROPERTY_LOOP = {"name": "activities", "count": 2, "input": {"name": "[string(copyIndex('activities'))]"}}
SAMPLES = [
    make_copy_job_files() | {"id-2.CopyJob/.schedules": {"schedules": [SCHEDULE]}},
    make_library_files() | {"ids.json": [{"name": "P.DataPipeline", "id": "075e5656-613d-41f4-89ed-63f6837c0ff6"}]},
    {"adfcdc/Follow.json": {"name": "Follow", "properties": CAPTURE}},
    {
        "a.json": make_template(make_link({"relativePath": "b.json"}, factoryName="a"), make_link({"uri": "a/b.json"})),
        "b.json": make_template(
            make_looped_pipeline("copyIndex()", TABLE_LOOP, copy=[PROPERTY_LOOP]), variables=TABLES
        ),
    },
    *FORMATS.values(),
    make_fabric_files(),
    {"a.json": make_value_template("x"), "a.parameters.json": make_parameter_file(Env="a")},
]
MUTATION_VALUES = [None, 3, 1.5, True, "", "/", "[", "[parameters('Open')]", [], {}, [None], [[]], {"value": {}}]
MUTATION_BYTES = [b"", b'"', b"{", b"]", b",", b"\\", b"/*", b"\0", b"\xff", b"\\ud800", b"\n=======\n"]
OPERANDS = ["''", "'a/b'", "'{0}'", "-1", "2", "null()", "variables('zones')", "parameters('Open')", "createArray(1)"]
FUNCTIONS = [*SYMBOLIC_FUNCTIONS, *CONCRETE_FUNCTIONS, "if", "parameters", "variables", "copyIndex"]
get_type_hints = cache(typing.get_type_hints)


def make_arm_call(rng, depth=2):
    operands = [
        make_arm_call(rng, depth - 1) if depth and rng.random() < 0.4 else rng.choice(OPERANDS)
        for _ in range(rng.randrange(4))
    ]
    return f"{rng.choice(FUNCTIONS)}({', '.join(operands)}){rng.choice(['', '', '', '.all', '[0]', '[null()]'])}"


def iter_members(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from iter_members(value[key])


def mutate_values(files, rng):
    for _ in range(rng.randint(1, 3)):
        all_members = list(iter_members(files))
        parent, key = rng.choice(all_members)
        donor, donor_key = rng.choice(all_members)
        if parent is not files and rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(
                rng.choice([rng.choice(MUTATION_VALUES), f"[{make_arm_call(rng)}]", donor[donor_key]])
            )


def mutate_bytes(data, rng):
    start = rng.randint(0, len(data))
    return data[:start] + rng.choice(MUTATION_BYTES) + data[start + rng.choice([0, 1, 1, 20]) :]


def make_mutated_zip(rng):
    files = copy.deepcopy(rng.choice(SAMPLES))
    mutate_values(files, rng)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            data = mutate_bytes(encode_content(content), rng) if rng.random() < 0.05 else encode_content(content)
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return mutate_bytes(buffer.getvalue(), rng) if rng.random() < 0.1 else buffer.getvalue()


def conforms_to_type(value, hint):
    if isinstance(hint, typing.TypeAliasType):
        return conforms_to_type(value, hint.__value__)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return any(conforms_to_type(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (tuple, frozenset):
        return isinstance(value, origin) and all(conforms_to_type(item, arguments[0]) for item in value)
    if origin is Mapping:
        return isinstance(value, dict) and all(
            isinstance(key, str) and conforms_to_type(value[key], arguments[1]) for key in value
        )
    if isinstance(hint, type) and issubclass(hint, Struct):
        return isinstance(value, hint) and all(
            conforms_to_type(getattr(value, key), field_hint) for key, field_hint in get_type_hints(hint).items()
        )
    return hint is typing.Any or isinstance(value, hint)


def test_mutated_exports(tmp_path):
    outcomes = set()
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", "400"))):
        (tmp_path / "export.zip").write_bytes(make_mutated_zip(random.Random(seed)))
        try:
            export = read_export(tmp_path / "export.zip", skip_invalid=True)
        except FlowxError:
            outcomes.add("rejected")
        except Exception as error:
            pytest.fail(f"seed {seed}: {error!r}")
        else:
            assert conforms_to_type(export.factories, tuple[Factory, ...]), f"seed {seed}"
            outcomes.add("skipped" if export.skipped else "read")
    assert outcomes == {"read", "skipped", "rejected"}
