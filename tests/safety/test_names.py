"""Names stay text in every format. tests/reports covers the HTML page and the diagrams in a browser."""

import csv
import io
import json
import re

from builders import (
    SPECIAL_CHARACTER_NAMES,
    make_call,
    make_factory,
    make_lookup,
    make_pipeline,
    make_schedule,
    make_table,
    make_writer,
    save_template,
)


def test_special_characters_in_names_are_escaped_in_every_format(every_output, empty_export, tmp_path):
    pipelines = {
        name: make_pipeline(
            make_writer(name, make_table("dbo", name)),
            make_lookup("Read", make_table("dbo", SPECIAL_CHARACTER_NAMES[index - 1])),
            make_call("Call", f"{name}?"),
            folder=name,
        )
        for index, name in enumerate(SPECIAL_CHARACTER_NAMES)
    }
    template = make_factory(pipelines, triggers={name: make_schedule(name) for name in SPECIAL_CHARACTER_NAMES[1:]})
    outputs = every_output(save_template(tmp_path, template), empty_export)

    assert [command for command, text in outputs.items() if re.search("[\x00-\x08\x0b-\x1f\u202e]", text)] == []
    names = {entry["name"] for entry in json.loads(outputs["derive --format json"])["pipelines"]}
    assert names >= {
        name for name in SPECIAL_CHARACTER_NAMES if "/" not in name
    }  # A slash ends the name of the factory.
    for command in ("report --format csv", "query activity(P, A, T) --format csv"):
        cells = [cell for row in csv.reader(io.StringIO(outputs[command])) for cell in row]
        assert "'=SUM(A1)" in cells and not any(cell.startswith(("=", "-", "+", "@")) for cell in cells)
    assert "<img" not in outputs["report --format html"]
    markdown = outputs[f"diff {empty_export} --format markdown"]
    outside_code = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)
    assert "<b>" in markdown and not re.search("[<$&]|_it_", outside_code)
