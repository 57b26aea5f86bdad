"""What the first release stored and exported still works. `v1/write.py` says how it was stored."""

import hashlib
import inspect
import json
import sqlite3
import subprocess
from collections import Counter
from contextlib import aclosing, closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from string import Template

import pytest

from connector import ports
from connector.agents import open_workspaces
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import accounts, feeds, questions, threads
from connector.pipeline import admin
from connector.pipeline.turns import attached, files
from connector.rules.message import Message
from connector.rules.question import Option, Question
from connector.testing import FakeChat, FakeClock, FakeTurn, Shown
from tests.support.agents import agent_settings, make_launcher, open_agent
from tests.support.pipeline import Pipeline

V1 = Path(__file__).with_name("v1")
CHECKPOINTS = json.loads((V1 / "checkpoints.json").read_text())


@pytest.fixture(params=["sqlite", "postgresql"])
def stored(request, tmp_path):
    """Which database it is, and where it lies."""
    dump = (V1 / f"{request.param}.sql").read_text()
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as connection:
            connection.executescript(dump)
        return request.param, tmp_path / "ledger.db"
    server = request.getfixturevalue("postgres")
    url = server.new_database(empty=True)
    server.sql(dump, url)
    return request.param, url


@pytest.fixture
async def pipeline(stored, tmp_path):
    with Ledger.open(stored[1], FakeClock()) as ledger:
        async with aclosing(Pipeline(ledger, tmp_path)) as made:
            yield made


def by_text(pipeline):
    return {request.text: request for request in pipeline.steps.requests()}


def covers(today, released):
    """A later release may add keys to a JSON object, and do nothing else."""
    if isinstance(released, dict):
        return all(key in today and covers(today[key], each) for key, each in released.items())
    return today == released


@pytest.mark.parametrize("command", ["requests", "status"])
async def test_it_prints_the_same_json_lines(stored, operator, command):
    name, where = stored
    operator.configure(database=where)
    released = [*map(json.loads, (V1 / f"{name}-{command}.jsonl").read_text().splitlines())]

    today = (await operator.command(command, "--json")).lines()

    assert [old for new, old in zip(today, released, strict=True) if not covers(new, old)] == []


async def test_it_opens_whole(pipeline):
    do, found = pipeline.steps.do, by_text(pipeline)
    policy = do(lambda tx: tx.policy)
    assert (policy.grace, policy.max_files, policy.cost_per_day) == (timedelta(minutes=10), 3, 100)
    assert policy.allows("slack", "private", "ana") and not policy.allows("slack", "private", "ben")
    assert {chat: do(feeds.get, chat).checkpoint for chat in CHECKPOINTS} == CHECKPOINTS

    asking = found["has an open question"]
    asked, locked = do(questions.latest, asking), do(threads.as_seen_by, asking)
    options = (Option("Red", "warm"), Option("Blue"))
    assert asked.question == Question("Which?", options=options, multiple=True)
    assert asked.decision is None
    assert (locked.owner, locked.always_allowed) == ("ana", ["Bash(make)"])
    assert asking.ref == {"kept": ["slack", 1]}
    assert do(accounts.spent, found["answered"]).on_request == 0.25
    assert do(accounts.spent, found["answered"]).today == 0.75


class Resumed(FakeChat):
    """Has nothing new, and knows the messages that the ledger has only pointers to."""

    async def listen(self, feed):
        self.checkpoint = feed.checkpoint
        await feed.deliver([], feed.checkpoint)
        await self._news.wait()

    async def history(self, before, limit):
        return []

    async def look_up(self, pointer: Message):
        return replace(pointer, pointer=False)

    async def edit(self, post, message_id):
        self.shown.append(Shown(post, [post.text]))


async def test_its_work_is_finished_once(pipeline):
    pipeline.chats = {name: Resumed(pipeline.clock) for name in CHECKPOINTS}
    pipeline.policy = pipeline.steps.do(lambda tx: tx.policy)
    pipeline.credentials = {"slack:ana": {"TOKEN": "dummy"}}
    slack, matrix = pipeline.chats["slack"], pipeline.chats["matrix"]
    slack.files["notes.txt"] = b"notes"
    [doubted] = [post for post in pipeline.steps.posts() if post.unsure]
    to = ports.Address("general", "thread", "message", "ana", {})
    arrived = ports.Post(to=to, key=f"{doubted.key}-0", text="", created_at=pipeline.clock.now())
    slack.shown.append(Shown(arrived, [doubted.text]))
    before = by_text(pipeline)
    before.pop("on a worker", None)  # that one takes a cluster: tests/cluster has it

    await pipeline.start()
    await pipeline.do(admin.release)
    await pipeline.wait(20, steps=10)
    await pipeline.do(attached.reply, by_text(pipeline)["taken"], "by hand", files.Returned())

    assert {name: chat.checkpoint for name, chat in pipeline.chats.items()} == CHECKPOINTS
    after = by_text(pipeline)
    assert {text: pipeline.fate(after[text]) for text in before if not after[text].answer} == {
        "from a stranger": "not_allowed",
        "a stranger's pointer": "not_allowed",
        "failed": "agent_failed",
        "from a guest": "thread_locked",
        "offered": "queued",
    }
    worked_on = ["has an open question", "waits its turn", "isolated", "resumed", "on hold"]
    worked_on += ["held for a login", "to be briefed", "ready", "a pointer"]
    calls = {call.text: call for call in pipeline.agent.calls}
    assert Counter(call.text for call in pipeline.agent.calls) == Counter(worked_on)
    assert calls["to be briefed"].transcript == ports.Transcript("of answered", "mark")
    assert calls["has an open question"].turn.credentials == {"TOKEN": "dummy"}
    shown = Counter(text for chat in pipeline.chats.values() for text in chat.texts())
    once = [f"re: {text}" for text in worked_on]
    once += ["perhaps posted", "second part", "with a file", "by hand"]
    assert {text: shown[text] for text in once} == dict.fromkeys(once, 1)
    assert shown["first part"] == shown["posted long ago"] == 0
    assert [each.post.file.content for each in matrix.shown if each.post.file] == [b"\x00report"]
    assert [request.text for request in pipeline.steps.do(attached.offered)] == ["offered"]


async def test_a_taken_request_keeps_its_deadline(pipeline):
    taken = by_text(pipeline)["taken"]
    pipeline.clock.advance(3599)
    pipeline.steps.do(attached.expire)
    assert pipeline.fate(taken) == "running"
    pipeline.clock.advance(2)
    pipeline.steps.do(attached.expire)
    assert pipeline.fate(taken) == "timed_out"


async def test_a_thread_goes_on_in_its_worktree(tmp_path):
    def git(*args):
        who = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org"]
        return subprocess.check_output(["git", *who, *args], cwd=repository, text=True).strip()

    (repository := tmp_path / "repository").mkdir()
    git("init", "-q", "-b", "main")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    name = f"1-{hashlib.sha256(bytes(repository / '.git')).hexdigest()[:8]}"
    tree = tmp_path / "state/worktrees" / name
    git("worktree", "add", "-q", "-b", "connector-thread-1", tree)
    (tree / "unsaved").write_text("earlier work")
    record = Template((V1 / "worktree.json").read_text())
    tree.with_suffix(".json").write_text(
        record.substitute(repository=repository, commit=git("rev-parse", "HEAD"))
    )
    settings = agent_settings(
        kind="command", command=["cat", "unsaved"], workdir=repository, worktree=True
    )

    launcher = make_launcher(tmp_path)
    workspaces = await open_workspaces(settings, launcher)

    async with workspaces.enter(FakeTurn("", tmp_path)) as workspace:
        turn = FakeTurn("", tmp_path, workdir=workspace.workdir)
        answer = await open_agent(settings, launcher).take_turn(turn)

    assert answer.text == "earlier work"


def test_the_first_migration_never_changes():
    file = Path(__file__).parents[2] / "connector/ledger/migrations/versions/0001_first_schema.py"
    assert hashlib.sha256(file.read_bytes()).hexdigest() == (
        "40f37232249bd6e72d5396739519fc73f44e7ae6ee888fbba2b8bf1ca9744269"
    )


def surface(thing, released):
    """Its public members, each with the names of its parameters, but for new optional keywords."""

    def parameters(name):
        member = getattr(thing, name, None)
        every = inspect.signature(member).parameters.values() if inspect.isfunction(member) else ()
        optional = {p.name for p in every if p.kind is p.KEYWORD_ONLY and p.default is not p.empty}
        return [p.name for p in every if p.name not in optional - {*released.get(name, ())}]

    if not inspect.isclass(thing):
        return {}
    declared = {name for base in thing.__mro__ for name in inspect.get_annotations(base)}
    own = {name for base in thing.__mro__ if "connector" in base.__module__ for name in vars(base)}
    names = sorted(name for name in declared | own if not name.startswith("_"))
    return {name: parameters(name) for name in names}


@pytest.mark.parametrize(("name", "members"), json.loads((V1 / "ports.json").read_text()).items())
def test_each_name_in_ports_keeps_its_members(name, members):
    assert covers(surface(getattr(ports, name), members), members)


async def test_nothing_migrates_it_under_a_live_run_and_doctor_never_does(stored, operator):
    operator.configure(database=stored[1])

    with Ledger.connect(stored[1], FakeClock(), lease=60) as ledger:
        assert "the next start will migrate it" in (await operator.command("doctor")).out
        assert ledger.database.try_lead()
        status = await operator.command("status")

        assert (status.code, "older release is still running" in status.err) == (4, True)
        assert not ledger.is_current()
