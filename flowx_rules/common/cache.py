"""A disk cache of the product's own compiled grammars and rules. It never holds anything from an export."""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2s
from pathlib import Path

import platformdirs


@cache
def get_cache_directory() -> Path:
    directory = platformdirs.user_cache_path("flowx-rules", appauthor=False)
    with suppress(OSError):  # Without a writable directory, every run compiles again.
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


def load_cached[Value](name: str, source: str, build: Callable[[], Value]) -> Value:
    """Return `build()`, or its stored result if `source`, the text of everything that determines it, is unchanged."""
    path = get_cache_directory() / f"{name}.pickle"
    digest = blake2s(source.encode()).digest()
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        data = path.read_bytes()
        if data.startswith(digest):
            stored: Value = pickle.loads(data[len(digest) :])
            return stored
    value = build()
    temporary = path.with_suffix(f".{os.getpid()}.tmp")
    with suppress(OSError):
        temporary.write_bytes(digest + pickle.dumps(value))
        temporary.replace(path)
    return value
