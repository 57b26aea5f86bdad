"""Search and figures, on both databases."""

from datetime import timedelta

import pytest

from connector.ledger.tables import accounts, channels, runs, streak
from connector.reports import metrics, search, spend
from connector.reports.search import Search
from connector.rules.outcome import Failure, Usage
from connector.rules.policy import Policy
from connector.rules.request import Reason, State
from tests.console.example import add
from tests.support.steps import Steps

HOUR = timedelta(hours=1)


def pages(ledger, **wanted):
    """The ids on each page, from following `before` to the end."""
    listed, before = [], None
    while before or not listed:
        with ledger.read() as tx:
            found = search.find(tx, Search(**wanted, before=before))
        listed.append([match.id for match in found.matches])
        before = found.before
    return listed


def test_search_and_filters_find_what_they_name(ledger):
    with ledger.write() as tx:
        add(tx, "Fix the LOGIN page", url="https://chat.example/p17")
        add(tx, "login is 100% broken", State.QUEUED, chat="matrix", name="Ben Okri")
        add(tx, "rename a_b", Reason.NOT_ALLOWED)
        add(tx, "1000 times axb, it's said", Reason.STOPPED, chat="matrix")
        channels.record(tx, "slack", {"general": "Shop-Front"})
    for wanted, ids in [
        ({}, [4, 3, 2, 1]),
        ({"words": "Login"}, [2, 1]),
        ({"words": " page  login "}, [1]),
        ({"words": '"login  page" fix'}, [1]),
        ({"words": '"page login"'}, []),
        ({"words": "\N{LEFT DOUBLE QUOTATION MARK}is 100"}, [2]),
        ({"words": "#3"}, [3]),
        ({"words": "#3", "state": State.QUEUED}, []),
        ({"words": "#3", "chat": "matrix"}, []),
        ({"words": "okri"}, [2]),
        ({"words": "#shop-front"}, [3, 1]),
        ({"words": "front login"}, [1]),
        ({"words": "matrix:ana"}, [4]),
        ({"words": "https://chat.example/p17"}, [1]),
        ({"words": "100%"}, [2]),
        ({"words": "a_b"}, [3]),
        ({"words": "it's"}, [4]),
        ({"words": "\0", "chat": "\0"}, []),
        ({"chat": "matrix"}, [4, 2]),
        ({"state": State.ANSWERED}, [1]),
        ({"state": State.CLOSED}, [4, 3]),
        ({"state": State.CLOSED, "chat": "slack", "words": "rename"}, [3]),
        ({"reason": Reason.STOPPED}, [4]),
    ]:
        assert pages(ledger, **wanted) == [ids], wanted
        if not wanted.keys() & {"state", "reason"}:
            with ledger.read() as tx:
                assert sum(search.count(tx, Search(**wanted)).values()) == len(ids), wanted


def test_a_search_reads_only_its_reach_and_the_next_page_misses_nothing(ledger, monkeypatch):
    monkeypatch.setattr(search, "PAGE", 2)
    monkeypatch.setattr(search, "REACH", 4)
    with ledger.write() as tx:
        for number in range(1, 11):
            add(tx, "needle" if number in (1, 2, 6) else "hay", [*Reason][number % 3])
    assert pages(ledger, words="needle") == [[], [6], [2, 1]]
    assert pages(ledger, words="needle", state=State.CLOSED) == [[], [6], [2, 1]]
    assert pages(ledger, words="#1") == [[1], [], []]
    assert pages(ledger) == [[10, 9], [8, 7], [6, 5], [4, 3], [2, 1]]


def test_a_trend_puts_each_request_in_the_period_that_saw_it(ledger, monkeypatch):
    with ledger.write() as tx:
        add(tx, "too early", cost=9)
    ledger.clock.advance(1)
    start = ledger.clock.now()
    with ledger.write() as tx:
        add(tx, "a", wait=10, cost=0.25)
        add(tx, "by a clock that runs ahead", wait=-1, cost=0.5)
    ledger.clock.advance(2 * 3600 - 1)
    with ledger.write() as tx:
        add(tx, "c", Reason.STOPPED, wait=500)
        add(tx, "d", State.QUEUED)
    with ledger.read() as tx:
        trend = metrics.trend(tx, start, HOUR, 3)
        monkeypatch.setattr(metrics, "REACH", 3)
        cut = metrics.trend(tx, start, HOUR, 3)
    totals = [(p.requests, p.answered, p.closed, p.waited, p.cost) for p in trend.periods]
    assert totals == [(2, 2, 0, 9, 0.75), (2, 0, 1, 0, 0), (0, 0, 0, 0, 0)]
    assert trend.whole
    assert ([p.requests for p in cut.periods], cut.whole) == ([1, 2, 0], False)


def test_each_of_this_runs_answers_is_timed_once(ledger):
    with ledger.write() as tx:
        add(tx, "of an earlier run", wait=99)
    ledger.clock.advance(1)
    with ledger.write() as tx:
        runs.start(tx, tx.now, runs.Process("here", 1), Policy())
        add(tx, "a", wait=2.5)
        add(tx, "b", State.RUNNING, wait=7)
    with ledger.read() as tx:
        times, last = metrics.answer_times(tx, after=0)
        assert times == [pytest.approx(2.5)]
        assert metrics.answer_times(tx, after=last) == ([], last)


def test_spend_adds_up_by_person_channel_and_day(ledger):
    with ledger.write() as tx:
        add(tx, "before the first day", cost=9)
    ledger.clock.advance(24 * 3600)
    with ledger.write() as tx:
        first_day = tx.now.date()
        overnight = add(tx, "a", State.RUNNING, cost=0.25)
        add(tx, "b", chat="matrix", name="Ben", cost=2)
    ledger.clock.advance(2 * 24 * 3600)
    with ledger.write() as tx:
        accounts.record(tx, overnight, Usage(9100, 800, 0.75))
        found = spend.over(tx, 3)

    def costs(shares):
        return [(key, share.requests, share.usage.cost) for key, share in shares.items()]

    assert found.total == spend.Share(2, Usage(18100, 1500, 2.75))
    assert costs(found.by_person) == [("matrix:ben", 1, 2), ("slack:ana", 1, 0.75)]
    assert costs(found.by_channel) == [("matrix:general", 1, 2), ("slack:general", 1, 0.75)]
    assert costs(found.by_day) == [(first_day, 2, 2.25), (first_day + 48 * HOUR, 1, 0.5)]


def test_only_an_agents_turn_extends_or_ends_a_streak_of_failures(ledger, tmp_path):
    steps = Steps(ledger, tmp_path)
    steps.start()

    def after(text, outcome=None):
        steps.finish(steps.begin(steps.mention(text)), outcome)
        found = steps.do(streak.current)
        return found and (found.turns, found.unstarted)

    assert after("a", Failure("the agent exited with code 1")) == (1, False)
    assert after("b", Failure("the agent exited with code 126: Permission denied")) == (2, True)
    assert after("diff") == after("diff", Failure("git failed")) == (2, True)
    assert after("c", Failure("", notice="The branch is gone.")) == (2, True)
    assert after("d") is None
    assert after("e", Failure("again")) == (1, False)
