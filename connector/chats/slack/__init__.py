"""Slack, over Socket Mode, with sweeps of its history for whatever the socket missed."""

from importlib import resources
from pathlib import Path

from connector.clock import Clock
from connector.config.slack import SlackSettings
from connector.ports import Chat, Notes


def open_chat(settings: SlackSettings, *, notes: Notes, clock: Clock, folder: Path) -> Chat:
    from connector.chats.slack.chat import SlackChat  # `manifest` should not load the SDK

    return SlackChat(settings, clock)


def manifest() -> str:
    """The app's definition, to paste at https://api.slack.com/apps."""
    return resources.files(__name__).joinpath("manifest.json").read_text(encoding="utf-8")
