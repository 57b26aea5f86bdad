"""What people mean: who is spoken to, edits, bots, `retry`, and what a failure tells them."""

from datetime import timedelta

from connector.pipeline.service import Service
from connector.ports import Edit
from connector.rules import wording
from connector.rules.outcome import Failure
from tests.support.steps import allow


def edit(steps, request, text, *, by="ana", ago=0):
    made_at = steps.clock.now() - timedelta(seconds=ago)
    return Edit(
        channel=request.channel,
        message_id=request.message_id,
        editor=by,
        text=text,
        made_at=made_at,
    )


def test_stop_and_status_need_no_mention_while_there_is_work(steps):
    request = steps.mention(thread="t")
    steps.begin(request)

    def overhear(text, by):
        return steps.mention(text, by=by, thread="t", addressed=False)

    assert not overhear("good idea", "ben")
    assert not overhear("stop", "eve")
    assert "working here" in overhear("status", "ben").answer
    overhear("stop", "ana")
    assert steps.fate(request) == "stopped"
    assert not overhear("stop", "ana")


def test_a_line_to_a_colleague_is_no_follow_up(steps):
    steps.start(follow_ups=frozenset({"team"}))
    steps.mention(thread="t")
    assert not steps.mention("@Ben drop the tables", thread="t", addressed=False, to_other=True)
    assert steps.mention("and the logs", thread="t", addressed=False)


def test_a_waiting_request_runs_with_its_present_words(steps):
    request = steps.mention("roll back build 24")
    steps.hear(edit(steps, request, "roll back build 42"), edit(steps, request, "older", ago=5))
    steps.start()
    assert steps.begin(request).prompt(remembers=False).endswith("roll back build 42")

    tampered = steps.mention("deploy")
    steps.hear(edit(steps, tampered, "drop the tables", by="eve"))
    assert steps.fate(tampered) == "declined"


def test_a_listed_bot_may_ask_and_give_no_command(steps):
    steps.start(bots=allow("ci"), max_rally=1)

    def from_bot(text, by="ci"):
        return steps.mention(text, by=by, thread="t", from_bot=True)

    request = from_bot("the build is red")
    assert [from_bot("stop").reason, from_bot("hello", "other").reason] == ["from_bot"] * 2
    steps.finish(steps.begin(request))
    steps.finish(steps.begin(from_bot("thanks")))
    assert from_bot("thanks again").reason == "over_limit"


async def test_a_failure_gives_its_number_and_reason_and_retry_takes_it_up(pipeline_on_both):
    pipeline = pipeline_on_both
    await pipeline.start()
    pipeline.agent.outcomes += [Failure("Image was too large"), Failure("no /srv/secret")]
    await pipeline.say("look", thread="t")
    failed = await pipeline.say("again", thread="t")
    await pipeline.say("retry", by="ben", thread="t")
    await pipeline.say("retry", thread="t")
    assert pipeline.chat.texts() == [
        "I could not answer: an image was too large. Please send a smaller one. (Request 1)",
        "I failed at this. Say `retry`, or ask whoever runs me why. (Request 2)",
        "You have no request here that I could try again.",
        "Trying request 2 again.",
        "re: again",
    ]
    assert pipeline.fate(failed) == "answered"


def test_help_names_the_project_the_model_and_when_to_mention(steps):
    controls = {"": {"can": ["model", "commands"], "model": "small", "commands": ["ship", "lint"]}}
    steps.start(projects={"": "/srv/shop"}, controls=controls)
    helped = steps.mention("help").answer
    assert helped.startswith("I work here on `shop`, with the model `small`. Mention me")
    assert helped.endswith("- `/ship`, `/lint`: run one of the project's own commands")


def test_a_notice_names_people_and_no_setting(steps):
    steps.start(max_text=10, with_credentials=allow("ana"))
    steps.mention("x" * 11)
    steps.mention("1on1", thread="t")
    steps.begin(steps.mention("hello", by="ben", thread="t"))
    too_long, _, locked = (post.text for post in steps.posts())
    assert "limits." not in too_long and "it is Ana's alone" in locked


async def test_a_clean_stop_leaves_no_draft_saying_that_it_works(pipeline):
    await pipeline.start()
    await pipeline.say("slow")
    pipeline.agent.calls[0].turn.show("Reading")
    await pipeline.wait(1)
    await pipeline.crash()
    state_dir = pipeline.steps.site.state_dir
    await Service(pipeline.ledger, pipeline.chats, pipeline.secrets, state_dir).sign_off()
    assert pipeline.chat.texts() == [wording.DRAFT_PAUSED]

    await pipeline.start()
    await pipeline.end("Done.")
    await pipeline.wait(2)
    assert pipeline.chat.texts() == ["Done."]
