"""A stand-in for Discord on loopback: its HTTP API, its gateway and its file server."""

from tests.support.discord.world import discord_world

__all__ = ["discord_world"]
