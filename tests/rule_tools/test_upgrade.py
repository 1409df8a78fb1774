"""Rule files that were written or copied under flowx-rules 0.1.0."""

import pytest

from flowx_rules import FlowxError, analyse
from flowx_rules.rule_loader import read_built_in_rules, read_rule_files
from flowx_rules.rule_migration.version_1 import read_version_1_rules
from flowx_rules.rule_tools.scaffold import check_rules, copy_rules
from flowx_rules.rule_tools.upgrade import upgrade_rules


@pytest.fixture
def old_rules(tmp_path):
    """The directory that `rules init` wrote in 0.1.0, as a Windows checkout has it."""
    for name, text in read_version_1_rules().files.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return tmp_path


def edit_file(path, old, new):
    text = path.read_text(encoding="utf-8-sig")
    assert old in text
    path.write_text(text.replace(old, new))


def find_statement(file_name, text):
    return next(item.text for item in read_version_1_rules().statements[file_name] if text in item.text)


def test_unedited_old_copies_do_not_replace_built_in_rules(old_rules):
    assert read_rule_files([old_rules]) == read_rule_files()


def test_unedited_current_copies_do_not_replace_built_in_rules(tmp_path):
    copy_rules(tmp_path)
    assert read_rule_files([tmp_path])[:-1] == read_rule_files()
    edit_file(tmp_path / "tiers.dl", '"likely"', '"possible"')
    assert read_built_in_rules()["tiers.dl"] not in read_rule_files([tmp_path])


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_edit_of_old_copy_applies_to_current_rules(old_rules, example, shop, is_upgraded):
    tier = find_statement("tiers.dl", 'tier("expression"')
    edit_file(old_rules / "tiers.dl", tier, tier.replace("likely", "possible"))
    if is_upgraded:
        assert {file.conflict_count for file in upgrade_rules([old_rules])} == {0}
    tiers = analyse(example, rules=old_rules).database.rows("tier")
    built_in_tiers = shop.database.rows("tier")
    assert [(kind, confidence) for kind, _, confidence in tiers - built_in_tiers] == [("expression", "possible")]
    assert len(tiers) == len(built_in_tiers)


def test_rule_added_to_any_old_copy_is_kept(old_rules, example, shop):
    for number, name in enumerate(read_version_1_rules().files):
        with (old_rules / name).open("a") as file:
            file.write(f"\nmarker({number}) :- home(_, _).\n")
    analysis = analyse(example, rules=old_rules)
    assert len(analysis.query("marker(Number)")) == len(read_version_1_rules().files)
    assert analysis.inventory() == shop.inventory()


@pytest.mark.parametrize(
    "text", ["stores(Store) :- home(Store, _).", 'home("a", "b").'], ids=["reads helper", "extends helper"]
)
def test_renamed_helper_is_reported_and_upgraded_with_backup(tmp_path, text):
    path = tmp_path / "own.dl"
    path.write_text(f'// home(A, B)\n{text}\nnote("home(").\n')
    original = path.read_bytes()
    with pytest.raises(FlowxError, match=r"own\.dl:2:(?s:.*)rules upgrade"):
        check_rules([path])
    (upgraded,) = upgrade_rules([path])
    assert upgraded.backup_path.read_bytes() == original
    assert path.read_text() == f'// home(A, B)\n{text.replace("home", "canonical_store")}\nnote("home(").\n'
    check_rules([path])
    assert list(upgrade_rules([path])) == []


def test_own_relation_with_name_of_old_helper_is_unchanged(tmp_path):
    (tmp_path / "own.dl").write_text('.decl home(Team, City)\nhome("a", "b").\nlink("a", "b").\n')
    check_rules([tmp_path])
    assert list(upgrade_rules([tmp_path])) == []


def test_own_relation_with_name_of_new_built_in_is_renamed(tmp_path):
    (tmp_path / "own.dl").write_text('pipeline_runs("Ingest").\n')
    with pytest.raises(FlowxError, match="rules upgrade"):
        check_rules([tmp_path])
    list(upgrade_rules([tmp_path]))
    assert check_rules([tmp_path]).relations["user_pipeline_runs"].facts.keys() == {("Ingest",)}


def test_every_old_relation_can_be_read_after_upgrade(tmp_path, example):
    arities = read_version_1_rules().arities
    rules = [f"uses_{name}() :- {name}({', '.join('_' * arity)})." for name, arity in arities.items()]
    (tmp_path / "own.dl").write_text("\n".join(rules))
    list(upgrade_rules([tmp_path]))
    assert analyse(example, rules=tmp_path).query("uses_writes()") == [{}]


def test_edit_of_changed_rule_is_reported_as_conflict(old_rules):
    edit_file(old_rules / "data_edges.dl", find_statement("data_edges.dl", "Writers * Readers"), "")
    with pytest.raises(FlowxError, match="rules upgrade"):
        check_rules([old_rules])
    assert sum(file.conflict_count for file in upgrade_rules([old_rules])) == 1
    assert "// crowded(" in (old_rules / "data_edges.dl").read_text()
    check_rules([old_rules])
