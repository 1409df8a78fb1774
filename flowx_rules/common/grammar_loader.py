"""Builds parsers from the files in grammars/."""

from importlib.resources import files
from typing import Any

from lark import Lark

from flowx_rules.common.cache import get_cache_directory


def build_parser(grammar: str, **options: Any) -> Lark:
    """Compile `grammars/<grammar>.lark`. Lark reuses its stored tables while the grammar and `options` are equal."""
    text = files("flowx_rules.grammars").joinpath(f"{grammar}.lark").read_text()
    return Lark(text, parser="lalr", cache=str(get_cache_directory() / f"{grammar}.lark.pickle"), **options)
