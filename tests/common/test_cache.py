import pytest

from flowx_rules.common import cache


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "get_cache_directory", lambda: tmp_path)
    return tmp_path


def test_value_is_reused_only_for_equal_source(directory):
    assert cache.load_cached("entry", "a", lambda: 1) == 1
    assert cache.load_cached("entry", "a", lambda: 2) == 1
    assert cache.load_cached("entry", "b", lambda: 3) == 3


@pytest.mark.parametrize("length", [0, 32, 40])
def test_truncated_entry_is_rebuilt(directory, length):
    cache.load_cached("entry", "a", lambda: "x" * 100)
    path = directory / "entry.pickle"
    path.write_bytes(path.read_bytes()[:length])
    assert cache.load_cached("entry", "a", lambda: "rebuilt") == "rebuilt"


def test_command_runs_without_writable_cache(cli, example, tmp_path):
    (tmp_path / "file").write_text("")
    process = cli("derive", example, XDG_CACHE_HOME=str(tmp_path / "file"))
    assert (process.returncode, process.stdout) == (0, cli("derive", example).stdout)
