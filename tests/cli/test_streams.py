"""A closed pipe, a full disk or a folder that refuses leaves no traceback and no half-written file."""

import os
import resource
import subprocess
import sys

import pytest

from flowx_rules import FlowxError
from flowx_rules.common.files import write_atomically


def run_command(*arguments, **settings):
    command = [sys.executable, "-m", "flowx_rules", *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **settings)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))


def test_closed_pipe_prints_no_error(example):
    reading, writing = os.pipe()
    os.close(reading)
    process = run_command("derive", example, stdout=writing)
    os.close(writing)
    assert (process.returncode, process.stderr) == (1, "")


@pytest.mark.parametrize("descriptor", [0, 1])
def test_a_closed_stream_is_an_empty_one(example, descriptor):
    process = run_command("shell", example, stdin=subprocess.DEVNULL, preexec_fn=lambda: os.close(descriptor))
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_result_that_is_cut_short_is_an_error(example, tmp_path, unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out.json").open("w") as out:
        process = run_command("derive", example, stdout=out, preexec_fn=limit_file_size, env=environment)
    assert (process.returncode, process.stderr) == (2, "error: standard output: File too large\n")


def test_a_full_disk_leaves_the_old_file_whole(example, tmp_path):
    (tmp_path / "lineage.html").write_text("old")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    process = run_command(
        "report", example, "-o", "lineage.html", cwd=tmp_path, preexec_fn=limit_file_size, env=environment
    )
    assert (process.returncode, process.stderr) == (2, "error: lineage.html: cannot write: File too large\n")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("lineage.html", "old")]


def test_directory_creation_failure_is_reported(tmp_path):
    (tmp_path / "taken").write_text("")
    with pytest.raises(FlowxError, match="cannot write"):
        write_atomically(tmp_path / "taken" / "out" / "file", "text")


def test_a_replaced_file_keeps_its_link_and_its_permissions(tmp_path):
    private, link = tmp_path / "private", tmp_path / "link"
    private.touch(mode=0o600)
    link.symlink_to(private)
    write_atomically(link, "new")
    assert (link.is_symlink(), private.read_text(), private.stat().st_mode & 0o777) == (True, "new", 0o600)
