"""What opencode's event stream adds to ACP: retries, the model's status, and each step's cost."""

from collections import Counter

from connector.agents.acp.faults import Fault
from connector.agents.acp.progress import Progress
from connector.ports import Clock, Usage


class Events:
    """Follows one prompt's events, which may arrive before or after ACP's matching updates."""

    def __init__(self, session_id: str, progress: Progress, clock: Clock) -> None:
        self.over = False
        self._session_id = session_id
        self._progress = progress
        self._clock = clock
        self._text_parts: set[str] = set()
        self._streamed: Counter[str] = Counter()  # characters of each message
        self._message_id: str | None = None  # the one being written
        self._counted: set[str] = set()

    def handle(self, event: dict[str, object]) -> None:
        progress, facts = self._progress, event.get("properties")
        ours = isinstance(facts, dict) and facts.get("sessionID") == self._session_id
        match event.get("type"), facts:
            case "message.part.updated", {"part": {"type": "step-finish"} as step}:
                if step["id"] not in self._counted:  # a subagent's steps count too
                    self._counted.add(step["id"])
                    tokens = step["tokens"]
                    read = tokens["input"] + sum(tokens["cache"].values())
                    used = Usage(read, tokens["output"] + tokens["reasoning"], step["cost"])
                    progress.spend(used, goes_on=step.get("reason") == "tool-calls")
                if ours:
                    self._message_id = None
            case _ if not ours:
                pass
            case "message.part.updated", {"part": {"type": "text", "id": part_id}}:
                self._text_parts.add(part_id)
            case "message.part.delta", {"partID": part_id, "messageID": key, "delta": delta}:
                if part_id in self._text_parts:
                    self._streamed[key] += len(delta)
                    self._message_id = key
            case "message.updated", {"info": {"role": "assistant", "summary": True, "id": key}}:
                progress.draft.skip(key)  # it streams its summary of a long transcript as an answer
            case "session.status", {"status": {"type": "retry", "message": why, "next": at}}:
                if self._message_id:  # it will say it again, in the same message
                    progress.draft.skip(self._message_id, self._streamed[self._message_id])
                progress.retrying(Fault(why, wait=at / 1000 - self._clock.now().timestamp()))
            case "session.error", {"error": {"data": {"statusCode": int(status)}}}:
                progress.status = status
            case "session.idle", _:
                self.over = True
