"""A tiny ACP agent that starts at once and does what the JSON after "STEPS:" in its prompt says.

It has `session/load` alone, which replays the whole history. `--late-replay` sends that after the
response, and `--no-load` takes the method away. Each prompt is noted in `heard`, in its folder.
"""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

SESSIONS = Path.home() / "scripted-sessions"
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


def permitted(session, call):
    params = {"sessionId": session, "toolCall": {"toolCallId": "c", **call}, "options": OPTIONS}
    send(id="asking", method="session/request_permission", params=params)
    chosen = json.loads(sys.stdin.readline())["result"]["outcome"].get("optionId")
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
            return {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}
        case "session/new":
            SESSIONS.mkdir(exist_ok=True)
            (SESSIONS / (session := uuid.uuid4().hex)).touch()
            return {"result": {"sessionId": session}}
        case "session/load" if "--no-load" not in sys.argv:
            if not (SESSIONS / session).exists():
                return {"error": {"code": -32603, "message": "no such session"}}
            if "--late-replay" not in sys.argv:
                replay(session)
            return {"result": {}}
        case "session/set_mode" if params["modeId"] == "bold":
            note("in bold mode")
            return {"result": {}}
        case "session/prompt":
            return prompt(session, params["prompt"][0]["text"])
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    while line := sys.stdin.readline():
        if "id" in (request := json.loads(line)):
            send(id=request["id"], **serve(request))
            if request["method"] == "session/load" and "--late-replay" in sys.argv:
                time.sleep(0.01)
                replay(request["params"]["sessionId"])
