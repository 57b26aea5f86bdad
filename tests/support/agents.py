"""Opens agents outside a run."""

from connector import agents, plugins
from connector.clock import Clock
from connector.ports import Launcher


def make_launcher(folder, *, clock=None, private=(), secrets=()):
    state_dir = folder / "state"
    state_dir.mkdir(exist_ok=True)
    return Launcher(state_dir, clock or Clock(), tuple(private), tuple(secrets))


def agent_settings(kind="echo", **table):
    return plugins.agents.load(kind).settings(kind=kind, **table)


def open_agent(settings, launcher):
    return agents.open_agent(settings, launcher, plugins.agents.load(settings.kind))
