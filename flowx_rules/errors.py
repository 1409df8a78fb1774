"""The error that every frontend prints as a message, and suggestions for mistyped names."""

from collections.abc import Collection, Iterable
lazy from difflib import get_close_matches


class FlowxError(Exception):
    """Bad input, bad rules or bad usage. The message names the position and the cause."""


def find_nearest_name(name: str, candidates: Iterable[str]) -> str | None:
    """Return the item of `candidates` that is most similar to `name`, or None if none is similar."""
    by_folded_name = {candidate.casefold(): candidate for candidate in sorted(candidates)}
    matches = get_close_matches(name.casefold(), by_folded_name, n=1, cutoff=0.6)
    return by_folded_name[matches[0]] if matches else None


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a suffix for an error message that suggests one of `candidates`, or "" if none is similar to `name`."""
    match = find_nearest_name(name, candidates)
    return f"; did you mean `{match}`?" if match else ""


def resolve_name(name: str, candidates: Collection[str], message: str) -> str:
    """Return the item of `candidates` that equals `name`, ignoring case. Otherwise raise FlowxError with `message`."""
    if name in candidates:
        return name
    for candidate in sorted(candidates):
        if candidate.casefold() == name.casefold():
            return candidate
    raise FlowxError(f"{message} `{name}`{format_suggestion(name, candidates)}")
