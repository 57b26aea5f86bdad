import json
from datetime import timedelta

import pytest

from connector.clock import Clock
from connector.config.sources import Sources
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import feeds, local, runs, workers
from connector.rules.policy import Policy
from connector.setup.doctor import examine

CHATS = ["matrix", "slack", "basecamp"]


@pytest.fixture
def doctor(operator):
    async def failures(clock=None):
        findings = await examine(Sources(operator.config), clock or Clock())
        failures.all = {finding.check: finding for finding in findings}
        failed = {finding.check: finding for finding in findings if not finding.ok}
        assert all(finding.fix for finding in failed.values())
        return failed

    return failures


def serve(operator, world, allow=None, **changes):
    operator.configure(
        chat={world.name: world.settings | changes}, allow=allow or [world.people["ana"]]
    )


@pytest.mark.parametrize("chat", CHATS)
async def test_a_good_set_up_passes_and_nothing_is_made(operator, doctor, open_world, chat):
    serve(operator, await open_world(chat))
    assert await doctor() == {}
    assert "ana" in doctor.all[f"{chat} people"].detail.lower()
    assert not operator.state_dir.exists()


@pytest.mark.parametrize("chat", CHATS)
async def test_an_unknown_id_and_a_wrong_clock_fail(operator, doctor, open_world, chat):
    class Ahead(Clock):
        def now(self):
            return super().now() + timedelta(minutes=10)

    nobody = {"matrix": "@nobody:localhost", "slack": "U0NOBODY", "basecamp": "404"}[chat]
    serve(operator, await open_world(chat), allow=[nobody])
    failed = await doctor(Ahead())
    assert failed.keys() == {f"{chat} people", f"{chat} clock"}
    assert nobody in failed[f"{chat} people"].detail
    assert "ahead" in failed[f"{chat} clock"].detail


@pytest.mark.parametrize(
    ("chat", "key"), [("matrix", "token"), ("slack", "bot_token"), ("basecamp", "client_secret")]
)
async def test_a_refused_token_fails_and_is_not_shown(operator, doctor, open_world, chat, key):
    serve(operator, await open_world(chat), **{key: "wrong-secret"})
    assert (await doctor()).keys() == {f"{chat} sign-in"}
    assert "wrong-secret" not in str(doctor.all)


async def test_a_missing_scope_and_a_chat_that_is_away_fail(operator, doctor, open_world):
    world = await open_world("slack")
    serve(operator, world)
    world.server.scopes.remove("chat:write")
    assert "chat:write" in (await doctor())["slack scopes"].detail
    await world.go_away()
    assert "network" in (await doctor())["slack sign-in"].fix


async def test_a_rotating_login_is_never_lost(operator, doctor, open_world):
    world = await open_world("basecamp", sign_in="refresh_token")
    serve(operator, world)
    assert await doctor() == {}
    assert world.server.logins.grants == 0
    assert "not tried" in doctor.all["basecamp sign-in"].detail

    operator.ledger().close()
    assert await doctor() == await doctor() == {}
    assert world.server.logins.grants == 1
    world.server.logins.tokens.clear()  # so the next sign-in needs the rotated token
    assert await doctor() == {}
    assert world.server.logins.grants == 2


async def test_each_fault_in_the_configuration_is_a_finding(operator):
    operator.configure(retension="1d")
    done = await operator.command("doctor", "--json")
    report = json.loads(done.out)
    assert (done.code, report["ok"]) == (1, False)
    assert "nearest valid one is retention" in report["checks"][0]["detail"]

    operator.configure(retention="soon", agent={"concurrency": 0})
    findings = await examine(Sources(operator.config), Clock())
    assert [(finding.check, finding.ok) for finding in findings] == [
        *[("configuration", False)] * 2,
        *[("state folder", True), ("ledger", True)],
    ]


async def test_piped_output_is_plain_and_a_run_is_seen(operator):
    operator.configure(schedule=[{"cron": "@daily", "channel": "local", "prompt": "Report"}])
    run = await operator.start()
    done = await operator.command("doctor")
    assert done.code == 0
    assert "\x1b" not in done.out
    assert f"running as process {run.pid}" in done.out
    assert "next fires at" in done.out


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        ({"agent": {"kind": "command", "command": ["no-such-agent"]}}, "agent"),
        ({"channels": {"local:x": {"workdir": "no-such-folder"}}}, "agent"),
        ({"state_dir": "config.toml/state"}, "state folder"),
        ({"memory": {"min_fraction": 1, "min_available": "100000GB"}}, "memory"),
    ],
)
async def test_what_the_machine_lacks_fails(operator, doctor, settings, check):
    operator.configure(**settings)
    assert (await doctor()).keys() == {check}


async def test_a_chat_with_nobody_allowed_fails(operator, doctor, open_world):
    operator.configure(chat={"slack": (await open_world("slack")).settings})
    assert (await doctor()).keys() == {"allow"}


async def test_postgresql_and_its_workers_are_seen(operator, doctor, postgres_url):
    operator.configure(database=postgres_url)
    with operator.ledger() as ledger, ledger.write() as tx:
        tx.connection.exec_driver_sql("SELECT procrastinate_register_worker_v1()")
        workers.add(tx, workers.Enrolled("w1", "attic", 3, heartbeat_id=1))
    assert await doctor() == {}
    assert doctor.all["worker"].detail.startswith("w1 on attic: 0 of 3 busy")
    operator.configure(database=postgres_url.rpartition("/")[0] + "/no_such_database")
    assert (await doctor()).keys() == {"ledger"}


@pytest.mark.parametrize("damage", ["deep inside", "overwritten", "deleted"])
async def test_a_damaged_ledger_fails_and_is_left_alone(operator, doctor, damage):
    with operator.ledger() as ledger, ledger.write() as tx:
        local.say(tx, "needle", "ana", "hello")
    assert await doctor() == {}
    file = operator.state_dir / "ledger.db"
    content = file.read_bytes().replace(b"needle", b"noodle", 1)  # now an index disagrees
    file.write_bytes({"deep inside": content, "overwritten": b"x" * 5000, "deleted": b""}[damage])
    before = file.read_bytes()
    assert "backup" in (await doctor())["ledger"].fix
    assert file.read_bytes() == before


async def test_an_admin_or_approver_who_is_not_allowed_is_noted(operator, doctor):
    operator.configure(allow=["ana"], admins=["ana"], approvers=["ana", "ben"])
    assert await doctor() == {}
    assert "admins" not in doctor.all
    assert doctor.all["approvers"].detail.startswith("local:ben is not in `allow`")


async def test_an_unreadable_channel_is_said_to_catch_up(operator, doctor):
    with Ledger.open(operator.state_dir / "ledger.db", Clock()) as ledger, ledger.write() as tx:
        runs.start(tx, tx.now, runs.Process("here", 1), Policy(served={"local": []}))
        feeds.set_channel_error(tx, "local", "local", "forbidden")
    assert await doctor() == {}
    assert "it will catch up" in doctor.all["local"].fix
