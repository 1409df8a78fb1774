import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from builders import make_factory, save_template

from flowx_rules import analyse

ROOT = Path(__file__).parent.parent

# Random rule programs must not fill the developer's own cache.
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".pytest_cache" / "user")


@pytest.fixture(scope="session")
def example():
    return ROOT / "examples" / "shop"


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty directory."""

    def run(*arguments, cwd=tmp_path, stdin="", **environment):
        command = [sys.executable, "-m", "flowx_rules", *map(str, arguments)]
        process = subprocess.run(
            command, cwd=cwd, input=stdin, env=os.environ | environment, capture_output=True, encoding="utf-8"
        )
        assert "Traceback" not in process.stderr
        return process

    return run


@pytest.fixture(scope="session")
def shop(example):
    return analyse(example)


@pytest.fixture
def shop_insights(example):
    return json.loads((example.parent / "insights.json").read_text(encoding="utf-8"))


class DeriveResult:
    def __init__(self, analysis):
        self.analysis = analysis
        self.inventory = analysis.inventory()
        self.lineage = self.inventory["lineage"]

    @property
    def edges(self):
        """Each edge as `producer > consumer: kind`, by activity name."""
        edges = self.lineage["data_edges"]
        return sorted(
            {f"{edge['producer_activity']} > {edge['consumer_activity']}: {edge['match_kind']}" for edge in edges}
        )

    @property
    def blind_spots(self):
        return {(spot["activity"], spot["reason"]) for spot in self.lineage["blind_spots"]}

    def list_locations(self, relation, activity):
        rows = self.analysis.query(f'{relation}(_, "{activity}", _L), signature(_L, Text), !assumed(_L)')
        return sorted(row["Text"] for row in rows)


@pytest.fixture
def derive(tmp_path):
    def run(pipelines, rules=None, options=None, **definitions):
        options = {"min_confidence": "possible", **(options or {})}
        if rules:
            (tmp_path / "tuning.dl").write_text(rules, encoding="utf-8")
            options["rules"] = [tmp_path / "tuning.dl"]
        return DeriveResult(analyse(save_template(tmp_path, make_factory(pipelines, **definitions)), **options))

    return run


@pytest.fixture
def analysed(tmp_path):
    """Analyse a factory of these pipelines. `defined` adds other definitions, and `rules` is a rule file's text."""

    def run(pipelines, defined=None, rules="", **options):
        (tmp_path / "own.dl").write_text(rules)
        export = save_template(tmp_path, make_factory(pipelines, **(defined or {})))
        return analyse(export, rules=[tmp_path / "own.dl"], **options)

    return run
