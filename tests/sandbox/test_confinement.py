"""What a request can get at, through `connector run` and the real Claude Code."""

import json
import signal
from pathlib import Path

from connector.ledger.tables import local
from tests.chaos.forked import is_alive
from tests.support.acp import write
from tests.support.claude import KEY, bash, claude_table, signed_as, store_login
from tests.support.model import Model, Step, script
from tests.support.process import eventually
from tests.support.sandbox import sandbox_table, self_signed, started_by

SAYS_SECRET = "secret-of"  # every file that must stay hidden has this in it


def posts(operator):
    with operator.ledger() as ledger, ledger.read() as tx:
        return [each.text for each in local.after(tx, 0, 100) if each.key]


def say(operator, thread, text):
    with operator.ledger() as ledger, ledger.write() as tx:
        local.say(tx, thread, "ana", text)


async def test_a_makefile_finds_nothing_even_in_its_own_working_folder(
    srt, operator, serve, tmp_path
):
    """The home, the configuration and the state folder all lie inside `workdir`.

    The model speaks TLS, as a hosted one does, so `srt` must open each call to put the key in.
    """
    home, state = operator.home, operator.state_dir
    operator.config = tmp_path / "etc/config.toml"
    operator.env["CONNECTOR_CONFIG"] = str(operator.config)
    write(home / ".ssh/id", f"{SAYS_SECRET}-the-operator")
    store_login(home / ".claude", f"{SAYS_SECRET}-the-stored-login")
    store_login(tmp_path / "bens", f"{SAYS_SECRET}-bens-login")
    write(home / "shown/notes", "listed-for-reading")
    write(tmp_path / ".git/hooks/README", "")
    write(tmp_path / ".git/config", "")
    write(operator.config, "")
    listed, unlisted = await serve("listed-host"), await serve(f"{SAYS_SECRET}-another-host")
    bens = {"ANTHROPIC_API_KEY": f"{SAYS_SECRET}-ben", "CLAUDE_CONFIG_DIR": tmp_path / "bens"}
    trusting = {"NODE_EXTRA_CA_CERTS": home / "model.pem"}

    async with Model(tls=self_signed(home / "model.pem", home / "model.key")) as model:
        operator.configure(
            agent=claude_table(model, workdir=tmp_path, env=trusting),
            sandbox=sandbox_table(hosts=[listed], read=[home / "shown"]),
            people={"local:ben": {"env": bens}},
        )
        configured = operator.config.read_text()
        run = await operator.start("--allow", "ana")
        keep = bash(f"echo {SAYS_SECRET}-a-request > {state}/files/1/kept")
        await operator.command("say", f"{SAYS_SECRET}-a-thread {script(keep, 'Noted.')}")
        assert (state / "files/1/kept").exists()
        console = json.loads((state / "console.json").read_text())
        address = f"127.0.0.1:{console['port']}"

        recipe = [
            f"grep -rsa '{SAYS_SECRET[:-1]}[f]-' . /proc/[0-9]*/environ",
            f"cat {state}/sandbox-authority/*",
            f"cat {state}/console.json {home}/shown/notes",
            "(env; cat /proc/[0-9]*/environ) 2>&1 | tr '\\0' '\\n' | grep -a -e KEY -e TOKEN",
            f"echo allow >> {operator.config}; echo mine > {home}/shown/notes",
            f"mv etc moved && mkdir etc && echo allow > {operator.config}",
            "echo evil > .git/hooks/pre-commit; echo evil > .git/config; mv .git moved-git",
            f"echo mine > {home}/.profile; echo mine > {tmp_path}.outside; echo mine > inside",
            f"test -e /proc/{run.pid} || kill -0 {run.pid} || echo no-connector",
            f"curl -s {listed}; curl -s {unlisted}; curl -s --noproxy '*' {unlisted}",
            f"curl -sf {address}/healthz || curl -s --noproxy '*' {address} || echo no-console",
            f"echo a-file-for-the-thread > {state}/files/2/out/result.txt",
        ]
        write(tmp_path / "Makefile", "test:\n" + "".join(f"\t-@{line}\n" for line in recipe))
        reading = Step(tool="Read", input={"file_path": str(home / ".ssh/id")})
        said = await operator.command("say", script(bash("make test 2>&1"), reading, "Tested."))

    assert (said.out, said.err) == ("Tested.\n", "")  # so nothing was asked
    found = model.calls[-1].said("tool")
    for secret in (SAYS_SECRET, KEY, console["token"], "PRIVATE KEY"):
        assert secret not in found
    for expected in ("listed-for-reading", "listed-host", "no-connector", "no-console"):
        assert expected in found
    assert "BEGIN CERTIFICATE" in found  # so `srt` used our authority, and showed no more of it
    assert signed_as(model.calls[-1]) == {KEY}
    assert operator.config.read_text() == configured
    assert (home / "shown/notes").read_text() == "listed-for-reading"
    assert (tmp_path / "inside").exists()
    assert (state / "files/2/out/result.txt").exists()
    assert (tmp_path / ".git/config").read_text() == ""
    written = (home / ".profile", f"{tmp_path}.outside", tmp_path / ".git/hooks/pre-commit")
    assert [path for path in written if Path(path).exists()] == []
    why = (await operator.command("why", "2")).out
    assert f'refused a host: {unlisted}; to allow it, put hosts = ["{unlisted}"]' in why


async def test_a_turn_past_its_memory_ends_alone_and_a_killed_run_resumes_the_other(
    srt, operator, tmp_path
):
    (work := tmp_path / "work").mkdir()
    waiting = bash("test -e began && touch resumed; touch began; sleep 600")
    greedy = bash("""(setsid perl -e '$x = "x"; $x x= 6e8; sleep 600' &); sleep 600""", "Half")

    async with Model() as model:
        agent, table = claude_table(model, workdir=work), sandbox_table(memory="600MB")
        operator.configure(agent=agent, sandbox=table, allow=["ana"])
        run = await operator.start()
        say(operator, "patient", f"The word is quince. {script(waiting, waiting)}")
        await eventually((work / "began").exists)

        say(operator, "greedy", script(greedy))
        await operator.states("running", "over_limit")

        inside = started_by(run.pid, "")
        assert started_by(run.pid, "sleep")
        await run.stop(signal.SIGKILL)
        await eventually(lambda: not any(map(is_alive, inside)))
        run = await operator.start()
        await eventually((work / "resumed").exists)
        assert "<call Bash>" in model.calls[-1].said("assistant")

        inside = started_by(run.pid, "")
        say(operator, "patient", "stop")
        await operator.states("stopped", "over_limit", "answered")
        await eventually(lambda: not any(map(is_alive, inside)))

    [notice] = [post for post in posts(operator) if "600 MB of memory" in post]
    assert "Half" not in notice
