import pytest

from connector.rules.outcome import Answer
from connector.rules.question import Decision, Option, Question
from tests.support.claude import bash
from tests.support.model import Step, script

YES, NO = Decision(True), Decision(False, why="Nobody answered in time.")


def write(file, content="words"):
    return Step(tool="Write", input={"file_path": str(file), "content": content})


async def rules_asked(claude, *steps):
    turn = claude.turn(script(*steps), decisions=[NO] * len(steps))
    await claude.take(turn)
    return [question.rule for question in turn.questions]


async def test_a_commands_rule_covers_all_that_it_does(claude):
    rules = {
        "npm test": "Bash(npm test *)",
        "npm test -- --watch=false": "Bash(npm test *)",
        "npm test && ls": "Bash(npm test && ls)",
        "npm test; rm notes": "Bash(npm test; rm notes)",
        "npm test > notes": "Bash(npm test > notes)",
        "npm test $(rm notes)": "Bash(npm test $(rm notes))",
        "NODE_ENV=x npm test": "Bash(NODE_ENV=x npm test)",
        "npm test\nrm notes": None,
        "rm *": None,
        "git push origin main": "Bash(git push origin main)",
    }
    assert await rules_asked(claude, *map(bash, rules)) == list(rules.values())


async def test_a_rule_for_edits_stops_at_the_working_folder_and_at_special_files(claude):
    work, outside = claude.workdir, claude.home / "notes"
    (work / "link").symlink_to(claude.home)
    files = [work / "a", work / "deep/b", outside, work / "link/notes", work / ".git/config"]
    assert await rules_asked(claude, *map(write, files)) == [
        *[f"Edit({work}/**)"] * 2,
        *[f"Edit({outside})"] * 2,
        f"Edit({work}/.git/config)",
    ]


async def test_a_change_is_shown_to_the_letter_and_always_leaves_the_project_alone(claude):
    file = claude.workdir / "notes"
    change = {"file_path": str(file), "old_string": "one\ntwo", "new_string": "three"}
    steps = script(write(file, "one\ntwo\n"), Step(tool="Edit", input=change))
    turn = claude.turn(steps, decisions=[Decision(True, always=True), YES])
    await claude.take(turn)

    assert [(question.title, question.detail) for question in turn.questions] == [
        ("Write notes?", "one\ntwo\n"),
        ("Edit notes?", "-one\n-two\n+three"),
    ]
    assert file.read_text() == "three\n"
    assert list(claude.workdir.iterdir()) == [file]


async def test_the_model_is_told_why_it_was_refused(claude):
    await claude.take(claude.turn(script(bash("touch made")), decisions=[NO]))
    assert NO.why in claude.model.calls[-1].said("tool")


@pytest.mark.parametrize(
    ("settings", "runs"),
    [
        ({"allowed_tools": ["Read", "Bash(touch made *)"]}, True),
        ({"permission_mode": "dontAsk"}, False),
    ],
)
async def test_what_the_operator_has_decided_is_not_asked(claude, settings, runs):
    turn = claude.turn(script(bash("touch made")), decisions=[Decision(not runs)])
    await claude.take(turn, **settings)
    assert not turn.questions
    assert (claude.workdir / "made").exists() == runs


async def test_its_questions_are_asked_one_by_one_and_the_choices_reach_the_model(claude):
    options = [{"label": name, "description": f"in {name}"} for name in ("Red", "Green", "Blue")]
    questions = [
        {"question": "Which for text?", "header": "Text", "multiSelect": False, "options": options},
        {"question": "Which else?", "header": "Rest", "multiSelect": True, "options": options},
    ]
    asking = script(Step(tool="AskUserQuestion", input={"questions": questions}))
    choices = [Decision(True, ("Green",)), Decision(True, ("Red", "Blue"))]
    turn = claude.turn(asking, decisions=choices)
    assert isinstance(await claude.take(turn), Answer)

    shown = tuple(Option(**option) for option in options)
    assert turn.questions == [
        Question("Which for text?", options=shown),
        Question("Which else?", options=shown, multiple=True),
    ]
    told = claude.model.calls[-1].said("tool")
    assert "Green" in told and "Red, Blue" in told
