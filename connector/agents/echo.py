from connector.ports import Finding, Turn
from connector.rules.outcome import Answer, Limit, Outcome, OverLimit

NOTE = (
    "This is the echo agent, not a real agent. To choose one, start with "
    "`connector run --agent claude`, or set `agent.kind` in the configuration."
)


class EchoAgent:
    """Repeats the request, so that a chat can be tried with no account and at no cost."""

    keeps_transcripts = False

    async def take_turn(self, turn: Turn) -> Outcome:
        text = f"{turn.line['text']}\n\n{NOTE}"
        return OverLimit(Limit.OUTPUT) if len(text.encode()) > turn.max_output else Answer(text)

    async def check(self) -> list[Finding]:
        return [Finding("agent", True, "echo, which only repeats each request")]

    async def aclose(self) -> None:
        pass
