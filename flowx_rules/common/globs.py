"""Glob patterns as finite automata: matching never backtracks, and two patterns can be intersected."""

import re
import sys
from functools import lru_cache

# Inclusive ranges of characters.
type _CharacterRanges = tuple[tuple[str, str], ...]
_ANY_CHARACTER: _CharacterRanges = (("\0", chr(sys.maxunicode)),)
_NOT_SLASH: _CharacterRanges = (("\0", "."), ("0", chr(sys.maxunicode)))
_SLASH: _CharacterRanges = (("/", "/"),)

_SPECIAL = re.compile(r"[\\*?\[\]{},]")
# A token is a run of literal characters, an escape, a character class or other syntax.
_TOKEN = re.compile(r"[^\\*?\[\]{},]+|\\.|\*\*+/?|\[(?:\\.|[^\[\]\\])++\]|.", re.DOTALL)
_CLASS_MEMBER = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)
_BRACE_DEPTH_CHANGES = frozendict({"{": 1, "}": -1})
_PATTERN_CACHE_SIZE = 2**15
_TRANSITION_CACHE_SIZE = 2_000


def escape_glob(text: str) -> str:
    """Return the pattern that matches only `text`."""
    return _SPECIAL.sub(r"\\\g<0>", text) if _SPECIAL.search(text) else text


def matches_glob(pattern: str, text: str) -> bool:
    return _compile_glob(pattern).matches_text(text)


def can_globs_overlap(first: str, second: str) -> bool:
    """Return whether some text matches both patterns."""
    left, right = _compile_glob(first), _compile_glob(second)
    if left.is_literal:
        return right.matches_text(left.prefix)
    if right.is_literal:
        return left.matches_text(right.prefix)
    return (
        (left.prefix.startswith(right.prefix) or right.prefix.startswith(left.prefix))
        and (left.suffix.endswith(right.suffix) or right.suffix.endswith(left.suffix))
        and _intersect_globs(left, right)
    )


@lru_cache(maxsize=_PATTERN_CACHE_SIZE)
def list_file_name_literals(pattern: str) -> tuple[str, ...]:
    """Return the literal texts that the last segment of every match of `pattern` contains."""
    literals, brace_depth = [""], 0
    for token in _tokenize_pattern(pattern):
        brace_depth += _BRACE_DEPTH_CHANGES.get(token, 0)
        if "/" in token or token == "**":
            literals = [""]  # What precedes may be in a directory name.
        if brace_depth == 0 and _is_literal(token):
            literals[-1] += _unescape_token(token).rpartition("/")[2]
        else:
            literals.append("")
    return tuple(filter(None, literals))


class _Glob:
    """A pattern split into a literal prefix, a literal suffix and the tokens between them."""

    def __init__(self, pattern: str) -> None:
        tokens = _tokenize_pattern(pattern)
        wildcards = [index for index, token in enumerate(tokens) if not _is_literal(token)]
        self.is_literal = not wildcards
        start, end = (wildcards[0], wildcards[-1] + 1) if wildcards else (len(tokens), len(tokens))
        self.prefix = "".join(map(_unescape_token, tokens[:start]))
        self.suffix = "".join(map(_unescape_token, tokens[end:]))
        self._middle = tokens[start:end]

    def list_tokens(self, suffix_length: int) -> tuple[str, ...]:
        """Return the tokens after the prefix, without the last `suffix_length` literal characters."""
        return (*self._middle, *["\\" + char for char in self.suffix[: len(self.suffix) - suffix_length]])

    def matches_text(self, text: str) -> bool:
        if self.is_literal:
            return text == self.prefix
        start, end = len(self.prefix), len(text) - len(self.suffix)
        if start > end or not text.startswith(self.prefix) or not text.endswith(self.suffix):
            return False
        automaton = _compile_automaton(self._middle)
        return automaton.final_state in automaton.consume_text(text[start:end])


class _Automaton:
    """A nondeterministic automaton whose initial state is 0."""

    def __init__(self, tokens: tuple[str, ...]) -> None:
        self.character_moves: list[list[tuple[_CharacterRanges, int]]] = []
        self.epsilon_moves: list[list[int]] = []
        state = self._add_state()
        braces: list[tuple[int, int]] = []
        for token in tokens:
            if token == "{":
                braces.append((state, self._add_state()))
            elif token == ",":
                self.epsilon_moves[state].append(braces[-1][1])
                state = braces[-1][0]
            elif token == "}":
                self.epsilon_moves[state].append(braces[-1][1])
                state = braces.pop()[1]
            elif _is_literal(token):
                for char in _unescape_token(token):
                    state = self._append_move(state, ((char, char),))
            elif token.startswith("*"):
                state = self._append_loop(state, token)
            else:
                state = self._append_move(state, _parse_character_ranges(token))
        self.final_state = state
        self._initial = self._compute_closure([0])
        self._transitions: dict[tuple[frozenset[int], str], frozenset[int]] = {}

    def consume_text(self, text: str) -> frozenset[int]:
        """Return the states that `text` leads to from the initial state."""
        states, transitions = self._initial, self._transitions
        for char in text:
            states = transitions.get((states, char)) or self._advance_states(states, char)
            if not states:
                break
        return states

    def _add_state(self) -> int:
        self.character_moves.append([])
        self.epsilon_moves.append([])
        return len(self.character_moves) - 1

    def _append_move(self, state: int, ranges: _CharacterRanges) -> int:
        next_state = self._add_state()
        self.character_moves[state].append((ranges, next_state))
        return next_state

    def _append_loop(self, state: int, token: str) -> int:
        next_state, loop = self._add_state(), self._add_state()
        self.epsilon_moves[state] += [loop, next_state]
        self.character_moves[loop].append((_NOT_SLASH if token == "*" else _ANY_CHARACTER, loop))
        if token == "**/":
            self.character_moves[loop].append((_SLASH, next_state))
        else:
            self.epsilon_moves[loop].append(next_state)
        return next_state

    def _compute_closure(self, pending: list[int]) -> frozenset[int]:
        reached = set()
        while pending:
            state = pending.pop()
            if state not in reached:
                reached.add(state)
                pending += self.epsilon_moves[state]
        return frozenset(reached)

    def _advance_states(self, states: frozenset[int], char: str) -> frozenset[int]:
        if len(self._transitions) > _TRANSITION_CACHE_SIZE:
            self._transitions.clear()
        char_range = ((char, char),)
        targets = [
            target
            for state in states
            for allowed, target in self.character_moves[state]
            if _do_ranges_overlap(allowed, char_range)
        ]
        next_states = self._transitions[states, char] = self._compute_closure(targets)
        return next_states


_compile_glob = lru_cache(maxsize=_PATTERN_CACHE_SIZE)(_Glob)
_compile_automaton = lru_cache(maxsize=_PATTERN_CACHE_SIZE // 8)(_Automaton)


def _intersect_globs(left: _Glob, right: _Glob) -> bool:
    """Return whether two patterns overlap whose prefixes and suffixes do not conflict."""
    if len(left.prefix) < len(right.prefix):
        left, right = right, left
    suffix_length = min(len(left.suffix), len(right.suffix))
    left_tokens, right_tokens = left.list_tokens(suffix_length), right.list_tokens(suffix_length)
    # Most patterns differ only in their prefixes, so the search that follows is shared by many pairs.
    right_states = _compile_automaton(right_tokens).consume_text(left.prefix[len(right.prefix) :])
    return _search_product(left_tokens, right_tokens, right_states)


@lru_cache(maxsize=_PATTERN_CACHE_SIZE)
def _search_product(left_tokens: tuple[str, ...], right_tokens: tuple[str, ...], right_states: frozenset[int]) -> bool:
    """Return whether the automata of both patterns accept some text. The right one starts in `right_states`."""
    left_automaton, right_automaton = _compile_automaton(left_tokens), _compile_automaton(right_tokens)
    pending, seen = [(0, state) for state in right_states], set()
    while pending:
        pair = left_state, right_state = pending.pop()
        if pair in seen:
            continue
        if left_state == left_automaton.final_state and right_state == right_automaton.final_state:
            return True
        seen.add(pair)
        pending += [(target, right_state) for target in left_automaton.epsilon_moves[left_state]]
        pending += [(left_state, target) for target in right_automaton.epsilon_moves[right_state]]
        for left_ranges, left_target in left_automaton.character_moves[left_state]:
            pending += [
                (left_target, target)
                for right_ranges, target in right_automaton.character_moves[right_state]
                if _do_ranges_overlap(left_ranges, right_ranges)
            ]
    return False


def _tokenize_pattern(pattern: str) -> tuple[str, ...]:
    """Split a pattern into tokens, escaping malformed syntax."""
    tokens: list[str] = []
    # The position of each brace that is still open, followed by those of its commas.
    open_braces: list[list[int]] = []
    for token in _TOKEN.findall(pattern):
        if token == "{":
            open_braces.append([len(tokens)])
        elif token == "," and open_braces:
            open_braces[-1].append(len(tokens))
        elif token == "}" and open_braces:
            open_braces.pop()
        elif token in (",", "}"):
            token = "\\" + token
        elif token.startswith("**"):
            starts_segment = not tokens or tokens[-1].endswith("/") or tokens[-1] in ("{", ",", "}")
            if token[-1] == "*":
                tokens.append("**")
            else:
                tokens += ["**/"] if starts_segment else ["**", "/"]
            continue
        elif token[0] == "[" and len(token) > 1 and any(low > high for low, high in _parse_character_ranges(token)):
            tokens += ["\\" + char for char in token]
            continue
        tokens.append(token)
    for positions in open_braces:
        for position in positions:
            tokens[position] = "\\" + tokens[position]
    return tuple(tokens)


def _is_literal(token: str) -> bool:
    return token[0] not in "*?{,}[" or token == "["


def _unescape_token(token: str) -> str:
    """Return the text that the literal `token` matches."""
    return token[-1] if token[0] == "\\" else token


def _parse_character_ranges(token: str) -> _CharacterRanges:
    if token == "?":
        return _NOT_SLASH
    return tuple((low, high or low) for low, high in _CLASS_MEMBER.findall(token[1:-1]))


def _do_ranges_overlap(left_ranges: _CharacterRanges, right_ranges: _CharacterRanges) -> bool:
    for low, high in left_ranges:
        for other_low, other_high in right_ranges:
            if low <= other_high and other_low <= high:
                return True
    return False
