import os
import plistlib
import shutil
import subprocess
import sys

import pytest

from connector.clock import Clock
from connector.config.sources import Sources
from connector.errors import ConnectorError, UsageError
from connector.setup import service
from connector.setup.doctor import examine
from connector.setup.managers import Launchd, Systemd, manager

AWKWARD = 'my "100%" $HOME\\ é'


def program(file, script):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch, operator):
    """Stand-ins come first on the PATH, so that no real service is ever touched."""
    log = tmp_path / "calls"
    log.touch()
    for name in ("systemctl", "launchctl"):
        program(tmp_path / "bin" / name, f'echo "$*" >> {log}')
    operator.env["PATH"] = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    monkeypatch.setenv("PATH", operator.env["PATH"])
    return lambda: log.read_text().splitlines()


@pytest.fixture
def sources(operator):
    return Sources(operator.config)


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is the default only on Linux")
async def test_install_writes_what_print_shows_and_uninstall_removes_it(operator, calls):
    operator.env |= {"HTTPS_PROXY": "http://proxy.invalid", "ANTHROPIC_API_KEY": "sk-secret"}
    unit = operator.home / ".config/systemd/user/connector.service"
    printed = await operator.command("service", "print", "--allow", "ben")
    assert (calls(), unit.exists()) == ([], False)
    assert f"supervise --config {operator.config} --state-dir {operator.state_dir}" in printed.out
    for line in ("--allow=ben", "KillMode=mixed", "RestartPreventExitStatus=2", "proxy.invalid"):
        assert line in printed.out
    assert "sk-secret" not in printed.out + printed.err
    assert "does not get ANTHROPIC_API_KEY" in printed.err

    assert (await operator.command("service", "install", "--allow", "ben")).code == 0
    assert (unit.read_text(), unit.stat().st_mode & 0o777) == (printed.out, 0o600)
    assert (await operator.command("service", "uninstall")).code == 0
    assert not unit.exists()
    assert [call.split()[1] for call in calls()] == [
        *("daemon-reload", "enable", "restart", "disable")
    ]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_reads_awkward_paths_as_they_were_meant(tmp_path, monkeypatch):
    (folder := tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HTTPS_PROXY", "http://ana:p%40$s@proxy.invalid")
    unit = tmp_path / "connector.service"
    unit.write_text(Systemd().render(service.describe(Sources(state_dir=folder), [])))

    def verify(**env):
        argv = ["systemd-analyze", "--user", "verify", unit]
        env |= {"PATH": os.environ["PATH"], "XDG_RUNTIME_DIR": tmp_path, "HOME": tmp_path}
        return subprocess.run(argv, env=env, capture_output=True, text=True, check=True)

    assert "connector.service" not in verify().stderr
    understood = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert f"WorkingDirectory: {folder}\n" in understood
    assert "Environment: HTTPS_PROXY=http://ana:p%40$s@proxy.invalid\n" in understood
    assert r'my \"100%\" \$\$HOME\\ é"' in understood  # it halves the dollars as it starts us


def test_launchd_gets_the_same_service(sources, calls, monkeypatch):
    monkeypatch.setenv("NO_PROXY", AWKWARD)
    launchd = Launchd()
    service.install(launchd, sources, [])
    definition = plistlib.loads(launchd.file.read_bytes())
    assert "supervise" in definition["ProgramArguments"]
    assert launchd.environment()["NO_PROXY"] == AWKWARD
    assert calls()[-1] == f"bootstrap gui/{os.getuid()} {launchd.file}"
    assert service.uninstall(launchd)
    assert not service.uninstall(launchd)


def test_a_second_install_waits_until_launchd_has_let_go_of_the_first(sources, tmp_path):
    """Like the real one, this launchctl still lists the service for a while after `bootout`."""
    (loaded := tmp_path / "loaded").write_text("123 0 chat-connector\n" * 3)
    script = f"""case $1 in
        list) cat {loaded}; tail -n +2 {loaded} > {loaded}.less; mv {loaded}.less {loaded};;
        bootstrap) ! grep -q . {loaded} && echo started > {loaded};;
    esac"""
    program(tmp_path / "bin" / "launchctl", script)
    service.install(launchd := Launchd(), sources, [])
    assert loaded.read_text() == "started\n"
    assert plistlib.loads(launchd.file.read_bytes())["ProcessType"] == "Interactive"


def test_settings_that_only_this_shell_has_are_refused(sources, calls, monkeypatch):
    monkeypatch.setenv("CONNECTOR_ALLOW", "ben")
    with pytest.raises(UsageError, match="would not get CONNECTOR_ALLOW"):
        service.install(Systemd(), sources, [])
    assert calls() == []


def test_someone_elses_unit_is_left_alone(sources, calls):
    systemd = Systemd()
    systemd.file.parent.mkdir(parents=True)
    systemd.file.write_text("[Service]\n")
    for attempt in (
        lambda: service.install(systemd, sources, []),
        lambda: service.uninstall(systemd),
    ):
        with pytest.raises(UsageError, match="not written by this command"):
            attempt()
    assert (systemd.file.read_text(), calls()) == ("[Service]\n", [])


def test_a_line_break_cannot_add_a_directive(sources, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "a\nUser=ben")
    with pytest.raises(UsageError, match="NO_PROXY has a character"):
        service.describe(sources, [])


def test_a_manager_that_refuses_is_quoted(sources, tmp_path):
    program(tmp_path / "bin" / "systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    with pytest.raises(ConnectorError, match=r"could not start it.*Failed to connect to bus"):
        service.install(Systemd(), sources, [])
    with pytest.raises(ConnectorError, match="could not stop it"):
        service.uninstall(Systemd())
    assert not Systemd().file.exists()


async def test_doctor_names_what_the_service_lacks(operator, sources, tmp_path, monkeypatch):
    async def failures():
        return {f.check: f for f in await examine(sources, Clock()) if not f.ok}

    monkeypatch.delenv("HTTPS_PROXY", raising=False)
    operator.configure(agent={"kind": "command", "command": ["my-agent"]})
    service.install(manager(), sources, [])
    program(tmp_path / AWKWARD / "my-agent", "cat")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path / AWKWARD}")
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")

    failed = await failures()
    assert "HTTPS_PROXY" in failed["service"].detail
    assert "PATH" in failed["service agent"].fix
    assert all("agent.env" in finding.fix for finding in failed.values())
    service.install(manager(), sources, [])
    assert await failures() == {}
