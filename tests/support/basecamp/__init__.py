"""A stand-in for Basecamp on loopback, written from its API reference."""

from tests.support.basecamp.world import BasecampWorld, basecamp_world, trust_no_authority

__all__ = ["BasecampWorld", "basecamp_world", "trust_no_authority"]
