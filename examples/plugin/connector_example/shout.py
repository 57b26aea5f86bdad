"""An agent that answers with the request's text in capitals."""

from connector.ports import AgentPlugin, Answer, Finding, Outcome, Turn
from connector.ports.settings import AgentSettings


class Shout:
    keeps_transcripts = False

    async def take_turn(self, turn: Turn) -> Outcome:
        return Answer(turn.line["text"].upper())

    async def check(self) -> list[Finding]:
        return [Finding("agent", True, "shout, which needs nothing")]

    async def aclose(self) -> None:
        pass


plugin = AgentPlugin(
    about="answers in capitals",
    settings=AgentSettings,
    open=lambda settings, launcher: Shout(),
    uses_workdir=False,
)
