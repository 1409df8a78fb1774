import pytest

from flowx_rules.insights.merge import save_inventory


@pytest.fixture
def out(shop, tmp_path):
    """An output folder that holds the example's inventory."""
    save_inventory(shop.inventory(), tmp_path / "out")
    return tmp_path / "out"
