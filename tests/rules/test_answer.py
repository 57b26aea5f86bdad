import pytest

from connector.rules.answer import Passage, Todo, checklist, without_lead_ins


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Let me read the file.", False),
        ("Let me read\nthe file.", False),
        ("x" * 199, False),
        ("x" * 200, True),
        ("It fails.\n\nLet me see why.", True),
        ("Two causes:\n- the index\n- the lock", True),
        ("```\nSELECT 1\n```", True),
    ],
)
def test_only_one_short_paragraph_before_a_tool_is_left_out(text, kept):
    passages = [Passage(text, before_tool=True), Passage("Done.")]
    assert without_lead_ins(passages) == (f"{text}\n\nDone." if kept else "Done.")


def test_lead_ins_stay_if_nothing_else_was_said():
    passages = [Passage("Looking.", True), Passage("It is 42.", True), Passage(" ")]
    assert without_lead_ins(passages) == "Looking.\n\nIt is 42."


def test_a_long_to_do_list_is_shown_from_its_first_open_item():
    lines = checklist([Todo(f"t{n}", "completed" if n < 20 else "pending") for n in range(40)])
    assert (lines[:2], lines[-2:]) == (["✅ 20 more", "⬜ t20"], ["⬜ t34", "and 5 more"])
