import subprocess
import sys

import pytest

# The audit hook sees every socket that the process creates.
PROGRAM = """
import atexit, sys
sockets = []
sys.addaudithook(lambda event, _: event == "socket.__new__" and sockets.append(event))
atexit.register(lambda: print("loaded:", [name for name in sys.modules if name.startswith("azure")], sockets))
from flowx_rules.__main__ import main
main()
"""


@pytest.mark.parametrize("command", ["derive", "lint", "columns", "report"])
def test_command_imports_no_azure_library_and_opens_no_socket(example, command):
    arguments = [sys.executable, "-c", PROGRAM, command, example.parent]
    assert subprocess.run(arguments, capture_output=True, text=True).stdout.endswith("loaded: [] []\n")


def test_pull_without_extra_says_how_to_install_it(tmp_path):
    program = 'import sys; sys.modules["azure"] = None; from flowx_rules.__main__ import main; main()'
    arguments = [sys.executable, "-c", program, "pull", "https://a.dev.azuresynapse.net", "-o", tmp_path]
    process = subprocess.run(arguments, capture_output=True, text=True)
    assert (process.returncode, "pip install '.[azure]'" in process.stderr) == (2, True)


def test_command_imports_no_unrelated_command(example):
    program = PROGRAM.replace('"azure"', '"flowx_rules.cli.report"')
    process = subprocess.run([sys.executable, "-c", program, "derive", example.parent], capture_output=True, text=True)
    assert process.stdout.endswith("loaded: [] []\n")
