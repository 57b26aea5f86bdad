from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from connector.clock import Clock
from connector.rules.outcome import Failure, Interruption, Outcome, TranscriptLost
from connector.rules.secrets import Secrets, among
from connector.system.processes import Processes


@dataclass(frozen=True, slots=True)
class Host:
    """What the connector lends to an agent."""

    processes: Processes
    clock: Clock
    state_dir: Path
    private: tuple[Path, ...] = ()  # files and folders that the agent's file tools are denied
    secrets: tuple[str, ...] = ()  # values that must reach no log and no agent

    def redact(self, text: str, env: Mapping[str, str]) -> str:
        """Make an agent's error fit for the log: without our secrets, or those in its `env`."""
        return Secrets([*self.secrets, *among(env)]).blank(text)

    def redact_outcome(self, outcome: Outcome, env: Mapping[str, str]) -> Outcome:
        match outcome:
            case Failure() | Interruption():
                return replace(outcome, detail=self.redact(outcome.detail, env))
            case TranscriptLost():
                return replace(outcome, why=self.redact(outcome.why, env))
        return outcome
