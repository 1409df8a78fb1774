"""Tests of the interactive commands on a pseudo-terminal."""

import os
import sys

import pexpect
import pytest


@pytest.fixture
def terminal(tmp_path):
    processes = []

    def spawn_process(*arguments):
        # Nothing here would answer the prompt's request for the cursor's position.
        environment = {"TERM": "xterm", "XDG_STATE_HOME": str(tmp_path), "PROMPT_TOOLKIT_NO_CPR": "1"}
        processes.append(
            pexpect.spawn(
                sys.executable,
                [*map(str, arguments)],
                cwd=tmp_path,
                env=os.environ | environment,
                encoding="utf-8",
                timeout=60,
            )
        )
        return processes[-1]

    yield spawn_process
    for process in processes:
        process.close(force=True)


def send_keys(shell, keys):
    """Wait for the prompt first: until then the terminal is in canonical mode, and would echo the keys."""
    shell.expect_exact("\x1b[?2004h")
    shell.send(keys)


def wait_for_exit(process):
    process.expect(pexpect.EOF)
    process.close()
    return process.exitstatus


def test_the_shell_completes_recovers_and_remembers(terminal, example):
    shell = terminal("-m", "flowx_rules", "shell", example)
    send_keys(shell, "control_e\t")
    shell.expect_exact("dge(")
    shell.send('"BuildM\t')
    shell.expect_exact('art"')
    shell.send(",\rCallee, _, _)\r")
    shell.expect_exact("LogRun")
    send_keys(shell, "half a goal\x03")
    send_keys(shell, "nonsense(X)\r")
    shell.expect_exact("unknown relation `nonsense`")
    send_keys(shell, "\x04")
    assert wait_for_exit(shell) == 0

    shell = terminal("-m", "flowx_rules", "shell", example)
    send_keys(shell, "\x1b[A")
    shell.expect_exact("nonsense(X)")


SLOW_SHELL = """
import logging, time
from flowx_rules.cli import main
from flowx_rules.repl import session

def sleep_forever(shell):
    logging.getLogger("flowx_rules.test").debug("Waiting for Ctrl-C")
    time.sleep(600)

session.COMMANDS[":wait"] = session.ShellCommand(sleep_forever, "", "")
main()
"""


def test_long_work_shows_progress_and_ctrl_c_leaves_the_shell_running(terminal, example):
    shell = terminal("-c", SLOW_SHELL, "shell", example)
    send_keys(shell, ":wait\r")
    shell.expect(r"\d+ s  Waiting for Ctrl-C")
    shell.sendintr()
    shell.expect_exact("Interrupted.")
    send_keys(shell, 'pipeline("Ingest", _)\r')
    shell.expect_exact("yes")


def test_watch_reports_each_save(terminal, example, tmp_path):
    (tuning := tmp_path / "tuning.dl").write_text("")
    watcher = terminal("-m", "flowx_rules", "derive", example, "--rules", "tuning.dl", "--watch")
    watcher.expect_exact("Watching tuning.dl")
    tuning.write_text("same_store(")
    watcher.expect_exact("tuning.dl:1")
    tuning.write_text('same_store("Warehouse", "Reporting").')
    watcher.expect_exact("+ hand-off BuildMart/Sum sales -> Publish/Export sales")
    watcher.sendintr()
    assert wait_for_exit(watcher) == 0
