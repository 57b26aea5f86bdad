import signal

from connector.rules.outcome import Failure, Interruption


def unexpected_exit(code: int, errors: str) -> Failure | Interruption:
    """The outcome of an agent that ended without an answer, and not at our bidding."""
    said = f": {errors}" if errors else ""
    if code < 0:
        name = signal.strsignal(-code)
        return Interruption(f"the agent was ended by signal {-code} ({name}){said}")
    return Failure(f"the agent exited with code {code}{said}")
