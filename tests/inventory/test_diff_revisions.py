import os
import subprocess

import pytest
from builders import make_factory, make_lookup, make_pipeline, make_table, make_writer, save_template

from flowx_rules import FlowxError
from flowx_rules.inventory.diff_revisions import GitRevision


def run_git(repository, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *identity, *arguments], cwd=repository, env=environment, check=True, capture_output=True)


def commit_all(repository):
    run_git(repository, "add", "--all")
    run_git(repository, "commit", "--message", "Update")


def save_export(repository, sink_name):
    pipelines = {
        "Load": make_pipeline(make_writer("W", make_table("dw", sink_name))),
        "Use": make_pipeline(make_lookup("R", make_table("dw", "a"))),
    }
    save_template(repository / "factory", make_factory(pipelines))


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "repo" / "factory").mkdir(parents=True)
    run_git(tmp_path / "repo", "init", "--initial-branch", "main")
    save_export(tmp_path / "repo", "a")
    # `git archive` would omit the export.
    (tmp_path / "repo" / ".gitattributes").write_text("factory export-ignore\n")
    commit_all(tmp_path / "repo")
    return tmp_path / "repo"


def test_work_tree_is_compared_with_the_revision(cli, repository):
    assert cli("diff", "--base", "main", ".", cwd=repository).returncode == 0
    save_export(repository, "b")
    process = cli("diff", "--base", "main", "export.json", cwd=repository / "factory")
    assert process.returncode == 1
    assert process.stdout.startswith("! Use/R reads dw.a, which nothing writes now")


def test_rule_file_comes_from_each_side(cli, repository):
    (repository / "tuning.dl").write_text("")
    commit_all(repository)
    (repository / "tuning.dl").write_text('suppress("Load", "W", "Use", "R").')
    assert (
        "- hand-off Load/W -> Use/R"
        in cli("diff", "--base", "main", "factory", "--rules", "tuning.dl", cwd=repository).stdout
    )


def test_export_that_the_revision_lacks_is_all_new(cli, repository):
    (repository / "factory").rename(repository / "renamed")
    assert "+ hand-off Load/W -> Use/R" in cli("diff", "--base", "main", "renamed", cwd=repository).stdout


def test_symbolic_link_leads_to_the_revision_of_its_target(repository, tmp_path):
    (repository / "shared.txt").write_text("old")
    (repository / "factory" / "link.txt").symlink_to("../shared.txt")
    commit_all(repository)
    (repository / "shared.txt").write_text("new")
    extracted = GitRevision("main", repository, tmp_path / "base").extract_path(repository / "factory")
    assert (extracted / "link.txt").read_text() == "old"


@pytest.mark.parametrize("revision", ["mian", "--all"])
def test_unknown_revision_is_rejected(repository, tmp_path, revision):
    with pytest.raises(FlowxError, match=f"`{revision}` is not a revision"):
        GitRevision(revision, repository, tmp_path / "base")


def test_path_outside_a_work_tree_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(FlowxError, match="is not in a Git work tree"):
        GitRevision("main", tmp_path, tmp_path / "base")
