"""A tiny ACP agent that starts at once and does what the JSON after "STEPS:" in its prompt says.

It has `session/load` alone, which replays the whole history. `--late-replay` sends that after the
response, `--no-load` takes the method away, and `--version-2` claims a later protocol. It is
steered as Codex is. Each prompt is noted in `heard`, in its folder.
"""

import json
import os
import select
import subprocess
import sys
import time
import uuid
from pathlib import Path

SESSIONS = Path.home() / "scripted-sessions"
INPUT = sys.stdin.buffer.raw  # unbuffered, so that `select` tells the truth
MODELS = {"id": "model", "name": "Model", "type": "select", "currentValue": "small"} | {
    "options": [{"value": each, "name": each} for each in ("small", "large")]
}
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, **update):
    send(method="session/update", params={"sessionId": session, "update": update})


def say(session, text, message_id=None):
    content = {"type": "text", "text": text}
    update(session, sessionUpdate="agent_message_chunk", content=content, messageId=message_id)


def note(text, file=Path("heard")):
    with file.open("a") as notes:
        notes.write(json.dumps(text) + "\n")


def receive():
    """Read a message in the middle of a prompt. Returns None if it was one that steers."""
    message = json.loads(INPUT.readline())
    if message.get("method") != "_session/steering":
        return message
    note(message["params"]["prompt"][0]["text"])
    send(id=message["id"], result={"outcome": "injected"})
    return None


def permitted(session, call):
    params = {"sessionId": session, "toolCall": {"toolCallId": "c", **call}, "options": OPTIONS}
    send(id="asking", method="session/request_permission", params=params)
    while not (reply := receive()):
        pass
    chosen = reply["result"]["outcome"].get("optionId")
    note(chosen)
    return chosen == "allow_once"


def prompt(session, text):
    note(text, SESSIONS / session)
    note({"pid": os.getpid(), "history": (SESSIONS / session).read_text()})
    steps = json.loads(text.rpartition("STEPS:")[2]) if "STEPS:" in text else [{"say": "ok"}]
    for step in steps:
        match step:
            case {"say": words}:
                say(session, words, step.get("id"))
                note(words, SESSIONS / session)
            case {"run": command}:
                call = {"kind": "execute", "title": command, "rawInput": {"command": command}}
                update(session, sessionUpdate="tool_call", toolCallId="c", **call)
                if not permitted(session, {}):
                    return {"result": {"stopReason": "cancelled"}}
                subprocess.run(command, shell=True, stdin=subprocess.DEVNULL)
                while select.select([INPUT], [], [], 0)[0]:
                    receive()
                update(
                    session, sessionUpdate="tool_call_update", toolCallId="c", status="completed"
                )
            case {"update": fields}:
                update(step.get("session", session), **fields)
            case {"print": line}:
                print(line * step.get("repeat", 1), flush=True)
            case {"exit": code}:
                print("out of luck", file=sys.stderr)
                sys.exit(code)
            case "wait":
                time.sleep(600)
            case {"error": _} | {"result": _}:
                return step
    return {"result": {"stopReason": "end_turn"}}


def replay(session):
    for line in (SESSIONS / session).read_text().splitlines():
        say(session, json.loads(line))


def serve(request):
    params = request["params"]
    session = params.get("sessionId")
    match request["method"]:
        case "initialize":
            abilities = {"loadSession": "--no-load" not in sys.argv}
            version = 2 if "--version-2" in sys.argv else 1
            return {"result": {"protocolVersion": version, "agentCapabilities": abilities}}
        case "session/new":
            SESSIONS.mkdir(exist_ok=True)
            (SESSIONS / (session := uuid.uuid4().hex)).touch()
            return {"result": {"sessionId": session, "configOptions": [MODELS]}}
        case "session/load" if "--no-load" not in sys.argv:
            if not (SESSIONS / session).exists():
                return {"error": {"code": -32603, "message": "no such session"}}
            if "--late-replay" not in sys.argv:
                replay(session)
            return {"result": {}}
        case "session/set_mode" if params["modeId"] in ("bold", "read-only"):
            note(f"in {params['modeId']} mode")
            return {"result": {}}
        case "session/set_config_option" if params["value"] == "large":
            note("with the large model")
            return {"result": {"configOptions": [MODELS]}}
        case "session/prompt":
            return prompt(session, params["prompt"][0]["text"])
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    while line := INPUT.readline():
        if "id" in (request := json.loads(line)):
            send(id=request["id"], **serve(request))
            if request["method"] == "session/load" and "--late-replay" in sys.argv:
                time.sleep(0.01)
                replay(request["params"]["sessionId"])
