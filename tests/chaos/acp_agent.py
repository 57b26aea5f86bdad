"""`agent.sh` as an ACP program, which can also be steered, as Codex is, and ask for approval.

Its answer covers each job that it has been told of. It imports little, so as to start at once.
"""

# Importing pathlib would slow its start.
# ruff: noqa: PTH110, PTH115, PTH123

import json
import os
import re
import select
import sys
import time

INPUT = sys.stdin.buffer.raw  # unbuffered, so that `select` tells the truth
NO_JOB = "There is nothing here to say yes or no to."
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
SECONDS = {"slow": 1.2}  # that its tool takes
LINES = {"slow": 2, "long": 40}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(what, **fields):
    params = {"sessionId": "only", "update": {"sessionUpdate": what, **fields}}
    send(method="session/update", params=params)


def say(text):
    content = {"type": "text", "text": f"{text}\n\n"}
    update("agent_message_chunk", content=content, messageId="answer")


def receive():
    return json.loads(INPUT.readline() or sys.exit())


def jobs_in(params):
    """By name, the kind of each job that is asked for, and not merely quoted."""
    request = params["prompt"][0]["text"].rpartition(" asks:\n")[2]
    return dict(re.findall(r"(?m)^(?!>).*?(job\d+) ([a-z]+)", request))


def start_tool(**how):
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    return os.posix_spawnp("sleep", ["sleep", "3600"], os.environ, file_actions=quiet, **how)


class Turn:
    """The first job's kind says how it goes. Each further job gets one line."""

    def __init__(self, jobs):
        self._job, self._kind = next(iter(jobs.items()), ("none", "quick"))
        self._unanswered = jobs
        self._child = start_tool()
        start_tool(setsid=True)

    def take(self):
        self._report("started")
        command = f"deploy {self._job}"
        update(
            "tool_call",
            toolCallId="c",
            kind="execute",
            title=command,
            rawInput={"command": command},
        )
        if self._kind == "asking" and not self._is_approved():
            return  # as Codex does. The connector prompts it again
        if self._kind == "slow":
            say(self._lines()[0])
        self._listen(SECONDS.get(self._kind, 0.05))
        if self._kind == "slow":
            self._report("drafting")
            self._listen(0.3)
        if self._kind == "gated":
            while len(self._unanswered) < 2:
                self._listen(0.05)
        if self._kind == "failing":
            sys.exit(1)
        update("tool_call_update", toolCallId="c", status="completed")
        self.answer({})

    def answer(self, further_jobs):
        jobs = self._unanswered | further_jobs
        first = self._lines()[self._kind == "slow" :] if jobs.pop(self._job, None) else [NO_JOB]
        say("\n\n".join([*first, *(f"{job} line 1 of 1" for job in jobs)]))
        self._report("finished")

    def _lines(self):
        total, padding = LINES.get(self._kind, 1), f" {0:0900}" * (self._kind == "long")
        return [f"{self._job} line {n + 1} of {total}{padding}" for n in range(total)]

    def _is_approved(self):
        params = {"sessionId": "only", "toolCall": {"toolCallId": "c"}, "options": OPTIONS}
        self._report("asking")
        send(id="asking", method="session/request_permission", params=params)
        while "method" in (message := receive()):
            self._hear(message)
        if approved := message["result"]["outcome"].get("optionId") == "allow_once":
            self._report("approved")
        return approved

    def _listen(self, seconds):
        end = time.monotonic() + seconds
        while select.select([INPUT], [], [], max(0, end - time.monotonic()))[0]:
            self._hear(receive())

    def _hear(self, message):
        if message["method"] == "_session/steering":
            self._unanswered |= jobs_in(message["params"])
            send(id=message["id"], result={"outcome": "injected"})

    def _report(self, what):
        link = "/proc/self/ns/pid"
        namespace = os.readlink(link) if os.path.exists(link) else "none"
        with open(os.environ["CHAOS_REPORTS"], "w") as reports:
            print(what, self._job, namespace, os.getpid(), self._child, file=reports)


def serve():
    turn = None
    while True:
        request, result = receive(), {}
        match request.get("method"):
            case "initialize":
                abilities = {"sessionCapabilities": {"resume": {}}}
                result = {"protocolVersion": 1, "agentCapabilities": abilities}
            case "session/new":
                result = {"sessionId": "only"}
            case "_session/steering":
                result = {"outcome": "promptRequired"}
            case "session/prompt":
                if turn:
                    turn.answer(jobs_in(request["params"]))
                else:
                    (turn := Turn(jobs_in(request["params"]))).take()
                result = {"stopReason": "end_turn"}
        if "id" in request:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    serve()
