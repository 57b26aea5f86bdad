"""The stated limits, and what a request that passes one is told."""

from connector.rules.policy import Policy
from connector.rules.request import Closing, Reason, Request
from connector.rules.units import size


def over_limit(request: Request, waiting: int, policy: Policy) -> Closing | None:
    """Check a new request's size. `waiting` counts its sender's unstarted ones, itself too."""
    attachments = request.attachments or []
    if len(request.text.encode(errors="replace")) > policy.max_text:
        return _past(f"a request may hold {size(policy.max_text)} of text", "request_text")
    if len(attachments) > policy.max_files:
        return _past(f"a request may have {policy.max_files} files", "files")
    if any((attachment["size"] or 0) > policy.max_attachment for attachment in attachments):
        return attachment_too_large(policy)
    if waiting > policy.max_waiting:
        return _past(f"one person may have {policy.max_waiting:,} requests waiting", "waiting")
    return None


def attachment_too_large(policy: Policy) -> Closing:
    return _past(f"an attachment may be {size(policy.max_attachment)}", "attachment")


def no_room() -> Closing:
    return Closing(Reason.OVER_LIMIT, "the disk of my machine has no room for its files")


def output_too_large(policy: Policy) -> Closing:
    return _past(f"the agent's output may be {size(policy.max_output)}", "output")


def too_much_memory(allowed: int) -> Closing:
    limit = f"a turn may use {size(allowed)} of memory (`sandbox.memory`)"
    return Closing(Reason.OVER_LIMIT, limit)


def rally_too_long(policy: Policy) -> Closing:
    return _past(
        f"a thread may have {policy.max_rally} exchanges without a ten-minute pause, "
        "so that two bots cannot keep each other talking",
        "rally",
    )


def _past(limit: str, key: str) -> Closing:
    return Closing(Reason.OVER_LIMIT, f"{limit} (`limits.{key}`)")
