import random
from functools import cache
from itertools import pairwise, product

import pytest

from flowx_rules.common.globs import can_globs_overlap, escape_glob, list_file_name_literals, matches_glob

TEXTS = ["".join(letters) for length in range(7) for letters in product("ab/", repeat=length)]
# Reference semantics of each pattern fragment, independent of the automaton.
FRAGMENTS = {
    "a": lambda text: text == "a",
    "b": lambda text: text == "b",
    "/": lambda text: text == "/",
    "?": lambda text: text in ("a", "b"),
    "[a-b]": lambda text: text in ("a", "b"),
    "{a,/b}": lambda text: text in ("a", "/b"),
    "{?,}": lambda text: text in ("", "a", "b"),
    "{b,{a*,/}}": lambda text: text in ("b", "/") or (text.startswith("a") and "/" not in text),
    "*": lambda text: "/" not in text,
    "**": lambda text: True,
    "/**/": lambda text: text.startswith("/") and text.endswith("/"),
}


@cache
def matches_fragments(fragments, text):
    if not fragments:
        return not text
    return any(
        FRAGMENTS[fragments[0]](text[:split_index]) and matches_fragments(fragments[1:], text[split_index:])
        for split_index in range(len(text) + 1)
    )


@pytest.fixture(scope="module")
def languages():
    """Random patterns, each with the short texts that it matches."""
    rng, texts_by_pattern = random.Random(0), {}
    while len(texts_by_pattern) < 120:
        fragments = tuple(rng.choices(list(FRAGMENTS), k=rng.randint(0, 3)))
        # Adjacent, these would parse as a different fragment.
        if not any(a[-1] == "*" and (b[0] == "*" or a + b[0] == "**/") for a, b in pairwise(fragments)):
            texts_by_pattern["".join(fragments)] = {text for text in TEXTS if matches_fragments(fragments, text)}
    return texts_by_pattern


def test_matches_glob_equals_brute_force(languages):
    for pattern, texts in languages.items():
        assert {text for text in TEXTS if matches_glob(pattern, text)} == texts, pattern


def test_overlap_equals_brute_force(languages):
    for (first, first_texts), (second, second_texts) in product(languages.items(), repeat=2):
        assert can_globs_overlap(first, second) == bool(first_texts & second_texts), (first, second)


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("**/x", "x", True),
        ("a**/x", "ax", False),
        ("a**/x", "ab/c/x", True),
        ("*.CSV", "a.csv", False),
        ("*", "a\nb", True),
        ("[0-9][ab]", "7b", True),
        ("[a-]", "-", True),
        (r"[\]]", "]", True),
        (r"\*", "a", False),
        ("ab*ba", "aba", False),
        ("*a" * 40 + "b*", "a" * 3_000, False),
    ],
    ids=lambda value: str(value)[:12],
)
def test_matches_glob_examples(pattern, text, matches):
    assert matches_glob(pattern, text) == matches


@pytest.mark.parametrize("pattern", ["[", "[]", "[z-a]", "a]", "{a,b", "a}", "a,b", "a\\", "{" * 5_000], ids=range(9))
def test_malformed_syntax_is_literal(pattern):
    assert matches_glob(pattern, pattern)
    assert not matches_glob(pattern, "a")


def test_escaped_text_matches_only_itself():
    rng = random.Random(0)
    texts = {"".join(rng.choices("a/*?[]{},\\-", k=rng.randint(0, 5))) for _ in range(200)}
    for text in texts:
        assert [other for other in texts if matches_glob(escape_glob(text), other)] == [text]
        assert can_globs_overlap(text, text)


def test_every_match_contains_the_file_name_literals(languages):
    assert list_file_name_literals(r"in/**/a\*b*{c,d}.csv") == ("a*b", ".csv")
    for pattern, texts in languages.items():
        for literal in list_file_name_literals(pattern):
            assert all(literal in text.rpartition("/")[2] for text in texts), pattern
