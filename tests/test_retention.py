import random
import subprocess
from contextlib import closing
from datetime import timedelta

import pytest
import sqlalchemy as sa

from connector.agents.worktree.trees import Record
from connector.app import timers
from connector.ledger import schema
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.maintenance.retention import threads_in_use
from connector.ledger.tables import briefs, local, posts, questions, requests, runs, threads
from connector.ledger.tables.chunks import pack
from connector.pipeline import cleanup
from connector.pipeline.intake import feed
from connector.pipeline.turns import queue
from connector.pipeline.turns.files import folder_for
from connector.ports import File, Launcher
from connector.rules.message import Attachment, Message
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.prompt import Brief
from connector.rules.question import Question
from connector.rules.request import Closing, Reason, State
from connector.testing import FakeClock
from tests.support.process import eventually

MONTH = timedelta(days=30)


def ready(blocking):
    with blocking.write() as tx:
        runs.start(tx, tx.now, runs.Process("host", 1), Policy(allow=frozenset({"local:ana"})))
    return closing(AsyncLedger(blocking))


@pytest.fixture
async def ledger(tmp_path):
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as blocking, ready(blocking) as threaded:
        yield threaded


def ask(tx, words, sender="ana", thread=None):
    said = local.say(tx, thread or local.new_thread(), sender, words)
    message = Message(
        channel="local",
        thread=said.thread,
        message_id=str(said.id),
        sender=sender,
        sender_name=sender,
        text=words,
        made_at=tx.now,
        attachments=(Attachment(words[:20], 1, {}),),
        ref={"title": words[:20]},
    )
    feed.record(tx, "local", [message])
    return requests.by_message(tx, "local", "local", message.message_id)


def finish(tx, words, *, fail=False, send=True, thread=None):
    """A request with those words in every place that can hold any."""
    queue.make_ready(tx, (asked := ask(tx, words, thread=thread)).id)
    request = queue.move(tx, asked.id, State.RUNNING, attempt=1)
    tx.log(request, "asked", words)
    asking = posts.add(tx, request, Kind.QUESTION, words)
    questions.add(tx, request, Question(words), asking)
    briefs.add_upload(tx, asking, pack(File(words[:20], words.encode())))
    threads.update(tx, request.thread_id, always_allowed=[words])
    if fail:
        queue.close(tx, request.id, Closing(Reason.AGENT_FAILED, words))
    else:
        queue.answer(tx, request.id, words)
    briefs.put(tx, request, Brief([], [words]), [])
    for post in posts.of_request(tx, request) if send else ():
        sent = local.post(tx, request.thread, post.key, None, post.text)
        posts.settle(tx, post, messages=[str(sent.id)], error=words)
    return request


async def sweep_after(ledger, span):
    ledger.clock.suspend(span.total_seconds())
    await cleanup.purge(ledger, MONTH)
    return await ledger.read(lambda tx: list(requests.listed(tx)))


def stored(folder):
    return b"".join(file.read_bytes() for file in folder.glob("ledger.db*") if file.is_file())


async def test_old_words_leave_the_files_and_newer_ones_stay(ledger, tmp_path):
    lengths = random.Random(1)

    def many(tx):
        tx.connection.exec_driver_sql("PRAGMA secure_delete=OFF")  # as in some builds
        for number in range(105):  # more than one batch, on pages that split and merge
            finish(tx, "old-secret " * lengths.choice([1, 9, 60, 900]), fail=number % 3 == 0)

    await ledger.write(many)
    await ledger.write(ask, "old-secret of a stranger", "ben")
    ledger.clock.suspend(1)
    await ledger.write(finish, "newer words")
    *old, refused, newer = await sweep_after(ledger, MONTH)
    assert all(request.purged and not request.text for request in [*old, refused])
    assert (refused.reason, refused.detail) == ("not_allowed", "local:ben")
    assert (newer.purged, newer.text, newer.answer) == (False, "newer words", "newer words")
    assert len(await ledger.read(local.after, 0, 1000)) == 3
    assert stored(tmp_path).count(b"old-secret") == 0


async def test_on_postgresql_too(postgres_url):
    with Ledger.open(postgres_url, FakeClock()) as blocking, ready(blocking) as ledger:
        await ledger.write(finish, "old-secret")
        await ledger.write(finish, "old-secret", fail=True)
        assert [request.purged for request in await sweep_after(ledger, 2 * MONTH)] == [True, True]
        assert await ledger.read(threads_in_use) == set()
        with blocking.read() as tx:
            rows = [tx.execute(sa.select(table)).all() for table in schema.metadata.tables.values()]
    assert "old-secret" not in str(rows)


async def test_waiting_work_and_unsent_answers_are_kept(ledger):
    await ledger.write(ask, "waiting")
    await ledger.write(finish, "unsent", send=False)
    assert [request.text for request in await sweep_after(ledger, 2 * MONTH)] == [
        *("waiting", "unsent")
    ]


async def test_a_purged_mention_is_still_known_as_handled(ledger):
    request = await ledger.write(finish, "once")
    await sweep_after(ledger, 2 * MONTH)
    again = Message(
        **{name: getattr(request, name) for name in ("channel", "thread", "message_id", "sender")},
        sender_name="ana",
        text="once",
        made_at=ledger.clock.now(),
    )
    await ledger.write(feed.record, "local", [again])
    assert [(r.state, r.text) for r in await sweep_after(ledger, timedelta(0))] == [
        ("answered", "")
    ]


async def test_a_live_thread_keeps_what_is_always_allowed(ledger):
    await ledger.write(finish, "make test", thread="t")
    ledger.clock.suspend(2 * MONTH.total_seconds())
    waiting = await ledger.write(ask, "again", thread="t")
    assert [request.purged for request in await sweep_after(ledger, timedelta(0))] == [True, False]
    assert (await ledger.read(threads.as_seen_by, waiting)).always_allowed == ["make test"]


async def test_a_reader_only_delays_the_journal(ledger, tmp_path):
    await ledger.write(finish, "old-secret")
    with ledger.blocking.read() as reader:
        reader.execute(sa.select(schema.requests)).all()
        assert (await sweep_after(ledger, 2 * MONTH))[0].purged
    await sweep_after(ledger, timedelta(0))
    assert stored(tmp_path).count(b"old-secret") == 0


async def test_folders_and_worktrees_go_with_their_requests(ledger, tmp_path):
    def git(*args):
        author = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        return subprocess.check_output(["git", *author, *args], cwd=tmp_path, text=True).strip()

    old, linked = [await ledger.write(finish, "old") for _ in range(2)]
    ledger.clock.suspend(2 * MONTH.total_seconds())
    new = await ledger.write(finish, "recent")
    git("init", "-q", "-b", "main")
    git("commit", "-q", "--allow-empty", "-m", "first")
    for request in (old, new):
        (folder_for(tmp_path, request.id) / "in").mkdir(parents=True)
        tree = tmp_path / "worktrees" / f"{request.thread_id}-repo"
        git("worktree", "add", "-q", "-b", tree.name, str(tree))
        record = Record(repository=tmp_path / ".git", branch=tree.name, base="main", base_branch="")
        tree.with_suffix(".json").write_text(record.model_dump_json())
    folder_for(tmp_path, linked.id).symlink_to(folder_for(tmp_path, new.id))

    await sweep_after(ledger, timedelta(0))
    await timers.clear_disk(ledger, Launcher(tmp_path, ledger.clock))
    assert list(tmp_path.glob("files/*")) == [folder_for(tmp_path, new.id)]
    assert (folder_for(tmp_path, new.id) / "in").exists()
    assert [tree.name for tree in tmp_path.glob("worktrees/*repo")] == [f"{new.thread_id}-repo"]


async def test_a_run_purges_by_itself(operator):
    operator.configure(retention="1s")
    with operator.ledger() as ledger, ledger.write() as tx:
        local.say(tx, "t", "ana", "old-secret")
    await operator.start()
    await eventually(lambda: any(request.purged for request in operator.requests()))
    await eventually(lambda: b"old-secret" not in stored(operator.state_dir))
    assert [request.state for request in operator.requests()] == ["answered"]
