"""Writes the files beside it, with the code and the test support of commit 808e2bc.

They are a record of that release, and never change. To see how they came about, check that commit
out, copy this file into it, and run it there as `python write.py FOLDER`.
"""

import asyncio
import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import aclosing, closing
from datetime import timedelta
from importlib import import_module
from pathlib import Path

from connector.agents import open_agent
from connector.clock import Clock
from connector.config.agent import AgentSettings
from connector.ledger import briefs, local, posts, requests, workers
from connector.ledger.store import Ledger
from connector.pipeline import approvals, attached, attempts, intake, line, operator, schedules
from connector.ports import File
from connector.rules.message import Attachment
from connector.rules.outcome import (
    Answer,
    Failure,
    Held,
    HoldCause,
    Interruption,
    Transcript,
    Usage,
)
from connector.rules.policy import Policy
from connector.rules.prompt import Brief, Quote
from connector.rules.question import Option, Question
from connector.rules.schedule import Cron
from tests.support import postgres
from tests.support.clock import FakeClock
from tests.support.desk import Desk
from tests.support.feed import MemoryFeed, MemoryNotes
from tests.support.turn import FakeTurn, make_host

CHATS = ("basecamp", "local", "matrix", "slack")
POLICY = Policy(
    allow=frozenset(f"{chat}:{name}" for chat in CHATS for name in ("ana", "ben")),
    with_credentials=frozenset({"slack:ana"}),
    served={chat: [] for chat in CHATS},
    channel_allow={"slack:private": ["slack:ana"]},
    agent="claude",
    channel_agent={"matrix:pairing": "attached", "matrix:other": "acp"},
    edit_interval={"matrix": 10.0, "slack": 1.0},
    reacts=frozenset({"matrix"}),
    carries_files=frozenset({"matrix", "slack"}),
    follow_ups=frozenset({"slack"}),
    grace=timedelta(minutes=10),
    max_files=3,
    cost_per_day=100.0,
)


async def real_checkpoint(name, folder):
    """What the chat's adapter stores after its first mention."""
    section = getattr(import_module(f"connector.config.{name}"), f"{name.title()}Settings")
    async with getattr(import_module(f"tests.support.{name}"), f"{name}_world")() as world:
        chat = import_module(f"connector.chats.{name}").open_chat(
            section(**world.settings), notes=MemoryNotes(), clock=Clock(), folder=folder
        )
        feed = MemoryFeed([world.people["ana"]])
        async with aclosing(chat), feed.listening_to(chat):
            await world.say("hello")
            await feed.until(lambda: feed.messages)
        return feed.checkpoint


def fill(desk, checkpoints):
    """Each request's text names what it stands for."""

    def ask(chat, text, **more):
        message = desk.message(text, ref={"kept": [chat, 1]}, **more)
        desk.clock.advance(0.001)
        desk.do(intake.record, chat, [message])
        return desk.do(requests.by_message, chat, message.channel, message.message_id)

    def post_all():
        for post in desk.posts():
            if post.due_at:
                sent = {"messages": [f"sent-{post.id}"], "made_at": desk.clock.now()}
                desk.do(posts.settle, post, delivered=1, **sent)

    def answered(chat, text, answer, **more):
        attempt = desk.begin(ask(chat, text, **more))
        desk.finish(attempt, Answer(answer, Transcript(f"of {text}", "mark"), Usage(10, 2, 0.25)))
        return desk.posts()[-1]

    desk.policy = POLICY
    desk.start()
    answered("matrix", "answered", "posted long ago", thread="remembered")
    ask("slack", "from a stranger", by="eve")
    desk.finish(desk.begin(ask("matrix", "failed")), Failure("it broke"))

    ask("slack", "1on1", thread="locked")
    asking = desk.begin(ask("slack", "has an open question", thread="locked"))
    desk.do(attempts.remember, asking, Transcript("of the locked thread"))
    desk.do(attempts.show, asking, "Half an answer")
    desk.do(approvals._put, asking.request, Question("Run it?", "make", rule="Bash(make)"))
    post_all()
    ask("slack", "always", thread="locked")
    choice = Question("Which?", options=(Option("Red", "warm"), Option("Blue")), multiple=True)
    desk.do(approvals._put, asking.request, choice)
    ask("slack", "waits its turn", thread="locked")
    ask("slack", "from a guest", thread="locked", by="ben")

    last_try = ask("matrix", "isolated")
    for _ in range(2):
        desk.finish(desk.begin(last_try), Interruption("killed"))
    resumed = ask("matrix", "resumed")
    desk.finish(desk.begin(resumed), Interruption("killed"))
    desk.begin(resumed)
    assert desk.begin(last_try) is None
    desk.finish(
        desk.begin(ask("matrix", "held for a login", channel="other")), Held(HoldCause.LOGIN)
    )

    desk.do(attached.take, ask("matrix", "taken", channel="pairing"), "here", desk.worker.state_dir)
    ask("matrix", "offered", channel="pairing")
    ask("matrix", "to be briefed", thread="remembered", opens_thread=False)
    with_file = ask("slack", "ready", attachments=(Attachment("notes.txt", 5, {"id": "F1"}),))
    brief = Brief([Quote("ben", "Ben", "said before", desk.clock.now())], ["A gap."])
    desk.do(briefs.put, with_file, brief, [File("notes.txt", b"notes")])
    desk.do(line.make_ready, with_file)
    post_all()

    desk.do(posts.update, answered("slack", "unknown outcome", "perhaps posted"), unsure=True)
    half = {"parts": ["first part", "second part"], "delivered": 1, "messages": ["sent-first"]}
    desk.do(posts.update, answered("slack", "half posted", "first part second part"), **half)
    attempt = desk.begin(ask("matrix", "sends a file"))
    (attempt.folder / "out/report.txt").write_bytes(b"\x00report")
    desk.finish(attempt, Answer("with a file"))

    ask("basecamp", "a stranger's pointer", by="eve", pointer=True)
    ask("basecamp", "a pointer", pointer=True)
    desk.do(local.say, "typed", "ana", "said while down")
    daily = schedules.Schedule("daily", Cron.parse("@daily"), "@daily UTC", "local", "local", "Hi")
    desk.do(schedules.adopt, [daily])
    desk.do(operator.hold)
    ask("matrix", "on hold")
    for chat, checkpoint in checkpoints.items():
        desk.do(intake.record, chat, [], checkpoint)


def printed(where, folder):
    env = {"CONNECTOR_DATABASE": str(where), "HOME": str(folder)}
    lines = {}
    for command in ("requests", "status"):
        argv = [sys.executable, "-m", "connector", command, "--json"]
        lines[command] = subprocess.run(argv, env=env, capture_output=True, text=True).stdout
    return lines


async def worktree_record(folder):
    repository = folder / "repository"
    subprocess.run(["git", "init", "-q", "-b", "main", repository], check=True)
    who = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org"]
    subprocess.run(["git", *who, "commit", "-q", "--allow-empty", "-m", "Start"], cwd=repository)
    agent = open_agent(AgentSettings(workdir=repository, worktree=True), make_host(folder))
    await agent.take_turn(FakeTurn("hello", folder / "turn"))
    [record] = (folder / "state/worktrees").glob("*.json")
    text = record.read_text()
    return text.replace(str(repository), "$repository").replace(json.loads(text)["base"], "$commit")


async def main(out, folder):
    checkpoints = {name: await real_checkpoint(name, folder) for name in CHATS if name != "local"}
    checkpoints["local"] = {"after": 0}
    (out / "checkpoints.json").write_text(json.dumps(checkpoints, indent=2) + "\n")
    (out / "worktree.json").write_text(await worktree_record(folder) + "\n")
    with postgres.Server() as server:
        places = {"sqlite": folder / "ledger.db", "postgresql": server.new_database(empty=True)}
        for name, where in places.items():
            with Ledger.open(where, FakeClock()) as ledger:
                desk = Desk(ledger, folder / name)
                fill(desk, checkpoints)
                if name == "postgresql":  # a worker that was killed with a turn in hand
                    desk.do(operator.release)
                    desk.do(intake.record, "matrix", [desk.message("on a worker")])
                    request = desk.requests()[-1]
                    desk.do(workers.report, "far-1", "far", 4)
                    desk.do(attempts.begin, request.id, attempts.Worker("far", folder, "far-1"))
                    desk.do(workers.take_seat, request.thread_id, "far-1")
                    desk.do(operator.hold)
                    desk.do(workers.mark_stopped, "far-1")
            for command, lines in printed(where, folder).items():
                (out / f"{name}-{command}.jsonl").write_text(lines)
        dump = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", places["postgresql"]]
        lines = subprocess.run(dump, capture_output=True, text=True, check=True).stdout.splitlines()
        kept = (each for each in lines if each and not each.startswith(("--", "\\")))
        (out / "postgresql.sql").write_text("\n".join(kept) + "\n")
    with closing(sqlite3.connect(places["sqlite"])) as connection:
        (out / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(Path(sys.argv[1]), Path(scratch)))
