from itertools import count

import pytest
from loaders.factory.samples import write_files

from flowx_rules.loaders.factory import read_export


@pytest.fixture
def load_files(tmp_path):
    """Write files into a new directory named `repo`, and load it or the file `entry_path` in it."""
    numbers = count()

    def write_and_load(files, entry_path="", **options):
        return read_export(write_files(tmp_path / str(next(numbers)) / "repo", files) / entry_path, **options)

    return write_and_load
