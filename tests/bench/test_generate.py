import pytest
from bench.generate import SHAPES, WIDE_SHAPES, generate_factory

from flowx_rules import analyse


@pytest.mark.parametrize("shape", [*SHAPES, *WIDE_SHAPES])
def test_exactly_the_planted_handoffs_are_found(shape, tmp_path):
    generated = generate_factory(shape, 30)
    analysis = analyse(generated.write_files(tmp_path))
    assert len(analysis.database.rows("pipeline")) == (10 if shape in WIDE_SHAPES else 30)
    assert {edge[:4] for edge in analysis.database.rows("data_edge")} == generated.handoffs
