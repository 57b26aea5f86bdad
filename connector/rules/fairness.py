"""Taking turns, for the agents and for the outbox alike."""


def next_rank(lowest: int | None, senders_highest: int | None) -> int:
    """Join the current round, or the round after the sender's last. Lower goes first.

    Only the front of each thread has a rank. So threads take turns, and so do people: someone who
    asks once goes ahead of another's thousand.
    """
    return (lowest or 0) if senders_highest is None else senders_highest + 1
