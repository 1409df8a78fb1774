"""Decides which raw text of an export may be displayed. Text that is not known to be safe is hidden."""

import re
from functools import lru_cache
from itertools import pairwise

from flowx_rules.common.formatting import truncate_text
from flowx_rules.common.json_access import Json
from flowx_rules.common.redaction import HIDDEN, is_secret_name, looks_generated, redact_text

_DESCRIPTION_WIDTH = 300

# Names, paths, wildcards and expressions over them. A URL, a connection string or JSON needs other characters.
_NAME_OR_PATH = re.compile(r"[\w .,/\\*$#@'()\[\]{}-]{0,200}")
_SQL = re.compile(r"\b(select|insert|update|delete|merge|truncate|exec|execute|call|create|alter|drop|where)\s", re.I)
_SENSITIVE_PARAMETER_NAME = re.compile(
    r"ur[il]|endpoint|hook|query|sql|script|statement|command|filter|where|body|header|payload|conn|auth|token|pass"
    r"|(key|code)$",
    re.I,
)
_URL_PATH = re.compile(r"(https?://[^/\s]+)/\S*", re.I)


@lru_cache(maxsize=4096)
def is_displayable_parameter(name: str) -> bool:
    return not is_secret_name(name) and not _SENSITIVE_PARAMETER_NAME.search(name)


def is_displayable_value(value: Json) -> bool:
    return _is_displayable_text(value) if isinstance(value, str) else not isinstance(value, (dict, list))


@lru_cache(maxsize=4096)
def _is_displayable_text(text: str) -> bool:
    is_plain = _NAME_OR_PATH.fullmatch(text) and not _SQL.search(text) and not looks_generated(text)
    return bool(is_plain) and redact_text(text) == text


def sanitize_description(text: str) -> str:
    """Return `text` shortened for display. Prose cannot be parsed, so any mention of a credential hides all of it."""
    text = _URL_PATH.sub(r"\1", redact_text(" ".join(text.split())))
    words = re.findall(r"[\w-]+", text)
    phrases = map("_".join, pairwise(words))
    if looks_generated(text) or any(map(is_secret_name, (*words, *phrases))):
        return HIDDEN
    return truncate_text(text, _DESCRIPTION_WIDTH)
