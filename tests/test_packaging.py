import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_package_is_distributed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    directories = {path.parent.relative_to(ROOT) for path in (ROOT / "flowx_rules").rglob("*.py")}
    assert set(listed) == {".".join(path.parts) for path in directories} | {"flowx_rules.grammars", "flowx_rules.rules"}
