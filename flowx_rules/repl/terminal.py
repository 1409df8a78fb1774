"""The shell on a terminal: line editing, completion and history."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from flowx_rules.common.formatting import escape_line
from flowx_rules.datalog import format_value
from flowx_rules.repl.input_parser import CONTINUATION, PROMPT, is_complete
from flowx_rules.repl.session import COMMANDS, ShellSession
from flowx_rules.rule_tools.documentation import format_signature

_UNTERMINATED_STRING = re.compile(r'(?:[^"]|"(?:\\.|[^"\\])*")*+"(?P<prefix>[^"]*)')
_UNQUOTED_SELECTOR = re.compile(r":(?:why|whynot|impact)\s+(?:[^(]*\s)?(?P<prefix>[^\s(]*)")
_LAST_WORD = re.compile(r"(?<![\w:])(:?[a-z]\w*|:|)$")
_NAMING_RELATIONS = ("pipeline", "trigger", "service_store")


class ShellCompleter(Completer):
    """Completes commands, relations, and the names of pipelines, activities, triggers and linked services."""

    def __init__(self, session: ShellSession) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor.lstrip()
        if before.startswith(":save "):
            yield from PathCompleter(expanduser=True).get_completions(
                Document(before.removeprefix(":save ").lstrip()), complete_event
            )
        elif quoted := _UNTERMINATED_STRING.fullmatch(before):
            for name in self._find_names(quoted["prefix"]):
                yield Completion(format_value(name), -len(quoted["prefix"]) - 1)
        else:
            if bare := _UNQUOTED_SELECTOR.fullmatch(before):
                for name in self._find_names(bare["prefix"]):
                    yield Completion(format_value(name) if re.search(r"[^\w/.-]", name) else name, -len(bare["prefix"]))
            if word := _LAST_WORD.search(before):
                yield from self._complete_words(word[0], opens_call=not before.startswith((":describe", ":relations")))

    def _complete_words(self, prefix: str, opens_call: bool) -> Iterator[Completion]:
        for name, command in COMMANDS.items():
            if prefix and name.startswith(prefix):
                yield Completion(name, -len(prefix), display_meta=command.help)
        for name, relation in sorted(self._session.analysis.program.relations.items()):
            if name.startswith(prefix):
                text = f"{name}(" if opens_call else name
                yield Completion(text, -len(prefix), format_signature(relation), escape_line(relation.doc))

    def _find_names(self, prefix: str) -> list[str]:
        rows = self._session.analysis.database.rows
        names = {name for relation in _NAMING_RELATIONS for name, *_ in rows(relation)}
        for pipeline, activity, _ in rows("activity"):
            names.add(f"{pipeline}/{activity}" if "/" in prefix else activity)
        return sorted(name for name in map(str, names) if name.casefold().startswith(prefix.casefold()))


def read_terminal_entries(session: ShellSession) -> Iterator[str]:
    """Yield what the user enters, until Ctrl-D. Ctrl-C drops the entry being typed."""
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def accept_if_complete(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    prompt: PromptSession[str] = PromptSession(
        PROMPT,
        multiline=True,
        prompt_continuation=CONTINUATION,
        key_bindings=keys,
        completer=ShellCompleter(session),
        complete_while_typing=False,
        history=_open_history(),
    )
    while True:
        try:
            yield prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _open_history() -> History:
    path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "flowx-rules" / "history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError:  # The shell also works with a read-only home directory.
        return InMemoryHistory()
    return FileHistory(path)
