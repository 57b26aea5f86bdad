"""Keep mentioning the bot while killing the connector, then count the answers."""

import argparse
import asyncio
import json
import logging
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tests.chaos.hosts import CannotStart
from tests.chaos.judge import VIOLATIONS
from tests.chaos.run import USUAL_CHATS, WORLDS, Plan, run
from tests.support import postgres, sandbox, synapse
from tests.support.gitea import server as gitea

_EXAMPLES = 5


def main():
    options = _options()
    folder = Path(tempfile.mkdtemp(prefix="connector-chaos-"))
    plan = Plan(folder, **vars(options))
    began = time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    logging.basicConfig(filename=folder / "stand-ins.log")  # they remark on each cut connection

    def progress(text):
        print("{:3}:{:02} ".format(*divmod(round(time.monotonic() - began), 60)), text, flush=True)

    progress(f"seed {plan.seed}, {', '.join(plan.chats)}; logs in {folder}")
    try:
        result = asyncio.run(run(plan, progress))
    except ExceptionGroup as errors:
        if not isinstance(error := errors.exceptions[0], CannotStart):
            raise
        sys.exit(f"{error}\nFAILED. The logs are in {folder}")
    except KeyboardInterrupt:
        sys.exit(f"Stopped, with no verdict. The logs are in {folder}")
    progress("done")
    print(f"\n{summary(result)}")
    if result.verdict.is_clean:
        shutil.rmtree(folder)
        return
    for name, rows in {"mentions": result.mentions, "faults": result.faults}.items():
        lines = (json.dumps(asdict(row)) + "\n" for row in rows)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    sys.exit(f"\nFAILED with seed {plan.seed}. The logs and the state are in {folder}")


def summary(result):
    def row(name, count, details=()):
        return "\n".join([f"{count:6}  {name}", *(f"{'':10}{detail}" for detail in details)])

    def tally(name, counts):
        return row(name, counts.total(), [f"{n:4}  {what}" for what, n in counts.most_common()])

    verdict, admitted = result.verdict, sum(each.admitted for each in result.mentions)
    kills = [fault for fault in result.faults if fault.is_kill]
    replies = Counter("by reaction" if each.is_reaction else "in words" for each in result.replies)
    rows = [
        row("seconds", round(result.seconds)),
        tally("kills", Counter(fault.name for fault in kills)),
        tally("other faults", Counter(fault.name for fault in result.faults if not fault.is_kill)),
        row("turns cut short", result.turns_hit),
        row("kills while an agent had a question", sum(bool(k.open_questions) for k in kills)),
        row("questions", len(verdict.questions)),
        tally("replies to them", replies),
        tally(
            "reactions that showed no effect, and were said again in words",
            result.unheard_reactions,
        ),
        row("messages that must get nothing", len(result.mentions) - admitted),
        row("mentions by someone allowed", admitted),
        row("answered", verdict.answers, [f"{verdict.shared:4}  steered, and share an answer"]),
        row("only shown as the reply to a question", verdict.taken_as_replies),
        tally("notices", verdict.notices),
        "",
    ]
    violations = ((name, verdict.violations[name]) for name in VIOLATIONS)
    return "\n".join(
        [*rows, *(row(name, len(found), found[:_EXAMPLES]) for name, found in violations)]
    )


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=secrets.randbelow(10**6), metavar="N", help="default: random")
    add("--kills", type=int, default=1000, metavar="N", help="default: %(default)s")
    add("--minutes", type=float, default=float("inf"), metavar="N", help="stop killing after this")
    add("--chats", "--chat", type=_chats, default=USUAL_CHATS, help=f"from {', '.join(WORLDS)}")
    add("--cluster", action="store_true", help="three workers and a standby, on PostgreSQL")
    add("--sandbox", action="store_true", help="each turn in the sandbox; Linux only")
    add("--steering", action="store_true", help="an agent that is steered, and asks questions")
    add("--only-kills", action="store_true", help="no other faults")
    options = parser.parse_args()
    if options.kills < 1:
        parser.error("--kills must be at least 1")
    if "matrix" in options.chats and not synapse.PYTHON.exists():
        parser.error("Synapse is not installed in .tools/synapse; `make chaos` installs it")
    if "gitea" in options.chats and not gitea.PROGRAM.exists():
        parser.error(gitea.ABSENT)
    if options.cluster and not postgres.programs():
        parser.error(postgres.ABSENT)
    if options.sandbox and (missing := sandbox.missing_programs()):
        parser.error(f"the sandbox needs {', '.join(missing)}")
    return options


def _chats(text):
    names = tuple(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if not WORLDS.keys() >= set(names):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(WORLDS)}")
    return names


if __name__ == "__main__":
    main()
