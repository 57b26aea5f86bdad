"""A stand-in for Slack on loopback, written from its documentation, and a world inside it."""

from tests.support.slack.server import StandIn
from tests.support.slack.world import SlackWorld, slack_world

__all__ = ["SlackWorld", "StandIn", "slack_world"]
