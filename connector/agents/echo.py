"""An agent that repeats the request, so that a chat can be tried with no account and no cost."""

from connector.ports import AgentPlugin, Answer, Finding, Outcome, Turn
from connector.ports.settings import AgentSettings

NOTE = (
    "This is the echo agent, not a real agent. To choose one, start with "
    "`connector run --agent claude`, or set `agent.kind` in the configuration."
)


class EchoAgent:
    keeps_transcripts = False

    async def take_turn(self, turn: Turn) -> Outcome:
        return Answer(f"{turn.line['text']}\n\n{NOTE}")

    async def check(self) -> list[Finding]:
        return [Finding("agent", True, "echo, which only repeats each request")]

    async def aclose(self) -> None:
        pass


plugin = AgentPlugin(
    about="no agent; it repeats each request, for trying the chat",
    settings=AgentSettings,
    open=lambda settings, launcher: EchoAgent(),
    uses_workdir=False,
)
