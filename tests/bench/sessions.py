"""Times each step of one API, shell or MCP session, and prints the seconds as JSON."""

import asyncio
import json
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bench.processes import FLOWX_RULES

import flowx_rules

interface, export, producer, consumer = sys.argv[1:]
goal = f"data_edge({json.dumps(producer)}, W, C, R, Kind, Key)"
seconds = {}


@contextmanager
def time_step(step):
    start_time = time.perf_counter()
    yield
    seconds[step] = time.perf_counter() - start_time


def run_api_session():
    with time_step("analyse"):
        analysis = flowx_rules.analyse(export)
    with time_step("inventory"):
        analysis.inventory()
    with time_step("query"):
        analysis.query(goal)
    with time_step("plan"):
        flowx_rules.build_plan(analysis)
    with time_step("columns"):
        flowx_rules.list_column_edges(analysis)


def run_shell_session():
    from flowx_rules.repl.session import ShellSession

    with tempfile.TemporaryDirectory() as directory:
        tuning = Path(directory, "tuning.dl")
        tuning.write_text("")
        with time_step("start"):
            session = ShellSession(flowx_rules.analyse(export, rules=tuning))
        with time_step("query"):
            session.run_entry(goal)
        with time_step("proof"):
            session.run_entry(f":why {json.dumps(producer)} {json.dumps(consumer)}")
        tuning.write_text(f"suppress(P, W, C, R) :- candidate_edge(P, W, C, R, _, _), P = {json.dumps(producer)}.")
        with time_step(":reload"):
            session.run_entry(":reload")


async def run_mcp_session():
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(command=FLOWX_RULES[0], args=[*FLOWX_RULES[1:], "mcp", str(Path(export).parent)])
    calls = {
        "derive": {},
        "query": {"goal": goal},
        "why": {"producer": producer, "consumer": consumer},
        "impact": {"thing": f"pipeline:{producer}"},
        "brief": {},
        "plan": {},
        "lint": {},
        "columns": {},
    }
    async with Client(server) as client:
        for command, parameters in calls.items():
            with time_step(command):
                arguments = {"command": command, "parameters": {"export": Path(export).name, **parameters}}
                reply = await client.call_tool("flowx", arguments)
            assert not reply.is_error, reply


{"api": run_api_session, "shell": run_shell_session, "mcp": lambda: asyncio.run(run_mcp_session())}[interface]()
print(json.dumps(seconds))
