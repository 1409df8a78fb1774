import pytest

from flowx_rules import analyse


@pytest.fixture(scope="module")
def shop(example):
    """The example factory with its control rows and its procedures."""
    examples = example.parent
    return analyse(example, rows={"Ingest/Tables": examples / "tables.csv"}, sql={"Warehouse": examples / "warehouse"})
