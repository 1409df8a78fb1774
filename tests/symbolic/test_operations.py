"""A symbolic operation must agree with the concrete one for every value that its slots can have."""

from hypothesis import given, settings
from hypothesis import strategies as st

from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.operations import contains_text, ends_with, equals_text, replace_text, split_text, starts_with
from flowx_rules.symbolic.origins import LookupColumn, TriggerField
from flowx_rules.symbolic.rendering import render_shape
from flowx_rules.symbolic.slots import decode_slot, find_sources, make_derived_slot, make_member_slot, make_slot

LITERALS = st.text("ab1/", max_size=3)
# Each part is a pair of a symbolic string and one of its possible values.
PARTS = st.one_of(
    LITERALS.map(lambda text: (text, text)),
    LITERALS.map(lambda text: (make_slot(f"value {text}"), text)),
    st.just((format_symbolic_date("MM", "now"), "11")),
)
TEXTS = st.lists(PARTS, max_size=4).map(
    lambda parts: ("".join(symbolic for symbolic, _ in parts), "".join(concrete for _, concrete in parts))
)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(TEXTS, TEXTS)
def test_decided_predicate_agrees_with_concrete_values(left, right):
    (symbolic_left, concrete_left), (symbolic_right, concrete_right) = left, right
    assert contains_text(symbolic_left, symbolic_right) in (None, concrete_right in concrete_left)
    assert starts_with(symbolic_left, symbolic_right) in (None, concrete_left.startswith(concrete_right))
    assert ends_with(symbolic_left, symbolic_right) in (None, concrete_left.endswith(concrete_right))
    assert equals_text(symbolic_left, symbolic_right) in (None, concrete_left == concrete_right)


def test_date_slots_survive_replace_and_split():
    date = format_symbolic_date("yyyy-MM", "now")
    assert render_shape(replace_text(date, "-", "/")) == "<yyyy>/<MM>"
    assert list(map(render_shape, split_text(date, "-"))) == ["<yyyy>", "<MM>"]


def test_typed_origins_follow_members_and_functions():
    event = make_slot("event", sources=(TriggerField("On.File"),))
    file_name = make_member_slot(make_member_slot(event, "body"), "filename")
    column = make_member_slot(make_slot("x" * 500, sources=(LookupColumn("id"),)), "table")
    assert find_sources(make_derived_slot("concat", file_name, column)) == [
        TriggerField("On.File", "filename"),
        LookupColumn("id", "table"),
    ]


def test_invalid_payload_is_an_ordinary_slot():
    assert decode_slot("\ufdd0\ue100\ue100\ue15b\ue100\ufdd1").sources == ()
