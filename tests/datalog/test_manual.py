import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
LANGUAGE = (DOCS / "rule-language.md").read_text(encoding="utf-8")


def find_code_blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)\n```", page, re.DOTALL))


def test_the_example_rules_run(database):
    db = database(find_code_blocks(LANGUAGE, "prolog"))
    assert db.rows("entry") == db.rows("busy") == {("Daily",)}
    assert db.rows("fan_out") == {("Daily", 2), ("Load", 1)}


def test_documented_error_matches_output(errors):
    error = errors(".decl invokes(A, B)\nentry(A) :- invoke(A, _).")
    assert str(error) == find_code_blocks(LANGUAGE, "text").replace("tuning.dl", "t.dl")
