"""The agent gets what the asker sees: earlier files, a reply's target, and the channel."""

from dataclasses import replace

from connector.rules.message import Attachment
from tests.pipeline.test_files import attached
from tests.support.steps import CHAT


def given(call):
    return {path.name: path.read_bytes() for path in call.turn.folder.glob("in/*")}


async def test_earlier_files_of_allowed_people_are_handed_over_once(pipeline_on_both):
    pipeline = pipeline_on_both
    pipeline.chat.files = {"red.png": b"red", "trap.sh": b"trap", "huge.log": b"x" * 11}
    await pipeline.start(max_attachment=10)
    quietly = {"thread": "t", "addressed": False}
    await pipeline.say("", by="ben", attachments=attached("red.png", "huge.log"), **quietly)
    await pipeline.say("try this", by="eve", attachments=attached("trap.sh"), **quietly)
    await pipeline.say("why is this red?", thread="t")
    await pipeline.crash()
    await pipeline.start()
    await pipeline.say("look again", thread="t")

    first, second = pipeline.agent.calls
    assert (given(first), given(second)) == ({"red.png": b"red"}, {})
    assert str(first.turn.folder / "in" / "red.png") in first.prompt
    assert "(team:ben): [attached the file red.png]" in first.prompt
    assert "(team:ben): [attached the file huge.log, which you were not given]" in first.prompt
    assert "(team:eve): [attached the file trap.sh, which you were not given]" in first.prompt
    assert second.turn.workspace.earlier == (first.turn.folder,)


async def test_files_stay_within_their_conversation_and_their_limit(pipeline):
    pipeline.chat.files = dict.fromkeys("abcd", b"x")
    pipeline.agent.keeps_transcripts = False
    await pipeline.start(max_files=2)
    for name in "abc":
        await pipeline.say("", by="ben", thread="t", addressed=False, attachments=attached(name))
    await pipeline.say("these", thread="t", attachments=attached("d"))
    for text, thread in (("more", "t"), ("elsewhere", "u"), ("new", "t"), ("afresh", "t")):
        await pipeline.say(text, thread=thread)
    first, more, elsewhere, afresh = pipeline.agent.calls
    assert [sorted(given(call)) for call in pipeline.agent.calls] == [
        ["c", "d"],
        ["a", "b"],
        [],
        [],
    ]
    assert str(first.turn.folder / "in") in more.prompt
    assert elsewhere.turn.workspace.earlier == afresh.turn.workspace.earlier == ()


async def test_files_with_no_words_join_their_senders_next_message(pipeline_on_both):
    pipeline = pipeline_on_both
    pipeline.chat.files = {"shot.png": b"shot", "run.log": b"log", "alone.txt": b"alone"}
    await pipeline.start()
    await pipeline.say("shot.png", thread="t", attachments=attached("shot.png"))
    await pipeline.crash()
    await pipeline.start()
    await pipeline.say("", thread="t", addressed=False, attachments=attached("run.log"))
    await pipeline.say("these two", thread="t", addressed=False)
    [call] = pipeline.agent.calls
    assert given(call) == {"shot.png": b"shot", "run.log": b"log"}
    assert pipeline.chat.texts() == ["re: these two"]
    assert [each.to_json()["answered_with"] for each in pipeline.steps.requests()] == [3, 3, None]

    alone = await pipeline.say("", attachments=(Attachment("alone.txt", 5, {}),))
    assert pipeline.fate(alone) == "queued"
    await pipeline.wait(5)
    assert pipeline.fate(alone) == "answered"


async def test_the_message_that_a_reply_points_at_is_quoted_as_such(pipeline):
    pipeline.chat.files = {"trace.txt": b"trace"}
    await pipeline.start()
    await pipeline.say("it crashes", by="ben", addressed=False, attachments=attached("trace.txt"))
    await pipeline.say("fix this", thread="t", reply_to="m1")
    await pipeline.say("and this part?", thread="t", reply_to="0")
    first, second = pipeline.agent.calls
    for call, line in ((first, "Ben (team:ben): it crashes"), (second, "You: re: fix this")):
        [quoted] = [each for each in call.prompt.split("\n\n") if "replies to" in each]
        assert line in quoted
    assert given(first) == {"trace.txt": b"trace"}


async def test_a_request_that_opens_a_thread_is_quoted_the_channels_last_messages(pipeline):
    await pipeline.start(channel_context=2)
    for number, by in enumerate(("ben", "ben", "eve"), 1):
        await pipeline.say(f"line {number}", by=by, thread=f"m{number}", addressed=False)
    await pipeline.say("what do you think?", thread="t")
    await pipeline.say("go on", thread="t")
    first, second = (call.prompt for call in pipeline.agent.calls)
    assert "> Ben (team:ben): line 2\n> [untrusted] Eve (team:eve): line 3" in first
    assert "line 1" not in first and "line" not in second

    await pipeline.crash()
    await pipeline.start(context="allowed")
    await pipeline.say("and now?")
    assert "line 2" in pipeline.agent.calls[-1].prompt
    assert "line 3" not in pipeline.agent.calls[-1].prompt


async def test_a_reply_under_a_scheduled_answer_continues_its_conversation(pipeline_on_both):
    pipeline = pipeline_on_both
    await pipeline.start(schedules=frozenset({f"{CHAT}:schedule:standup"}))
    pipeline.steps.hear(pipeline.steps.message("sum up", by="schedule:standup"))
    await pipeline.settle()
    under = pipeline.steps.message("and today?", thread="0", addressed=False)
    pipeline.chat.add(replace(under, opens_thread=False))
    await pipeline.settle()
    assert pipeline.agent.calls[1].transcript.id == "transcript-1"
    assert pipeline.chat.texts("0") == ["re: and today?"]
