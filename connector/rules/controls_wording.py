"""What the bot says to `model`, `cost`, `plan`, `compact` and `/NAME`, in Markdown."""

from collections.abc import Sequence

from connector.rules.controls import Control
from connector.rules.outcome import Context, Failure, Usage
from connector.rules.thread import Thread
from connector.rules.wording import code, escaped

CANNOT = {
    Control.MODEL: "The agent here cannot change its model.",
    Control.COMPACT: "The agent here cannot compact its memory. `new` starts afresh.",
    Control.PLAN: "The agent here cannot be kept read-only, so this thread is **not** read-only.",
    Control.COMMANDS: "The agent here cannot run a project's commands.",
}
CANNOT_GO_ON_PLANNING = (
    "This thread is read-only, but the agent here cannot keep to that. Say `plan off` to go on."
)
NO_COMMANDS_WHILE_PLANNING = "This thread is read-only, so it runs no command until `plan off`."
NOTHING_TO_COMPACT = "There is nothing to compact in this thread."
NOT_COMPACTED = "The agent left this thread's conversation as it was. It may be too short."
NOT_PLANNING = "This thread is not read-only, so nothing changed."
ONLY_AN_APPROVER = "Only an approver can end the planning, so this thread stays read-only."

_MOST_MODELS = 40


def models(choices: Sequence[str], present: str | None, unlisted: str) -> str:
    if not choices:
        return "The agent here offers no choice of model."
    lines = [f"- {code(each)}{' (in use)' * (each == present)}" for each in choices[:_MOST_MODELS]]
    if len(choices) > _MOST_MODELS:
        lines.append(f"- and {len(choices) - _MOST_MODELS} more")
    opening = f"There is no model {code(unlisted)} here. " if unlisted else ""
    return f"{opening}Say `model` and one of these to use it in this thread:\n\n" + "\n".join(lines)


def model_chosen(name: str, *, later: bool) -> str:
    when = "once the work under way is done" if later else "from now on"
    return f"I will use {code(name)} in this thread {when}."


def cost(thread: Thread, in_thread: Usage, own_today: Usage, own_cap: float | None) -> str:
    if in_thread == Usage():
        sentences = ["The agent has reported no cost in this thread."]
    else:
        sentences = [f"This thread has used {_amount(in_thread)}."]
    if own_today != Usage():
        cap = f", of ${own_cap:g} a day" if own_cap is not None else ""
        sentences.append(
            f"Your requests today, in all threads, have used {_amount(own_today)}{cap}."
        )
    if thread.context_used is not None and thread.context_size:
        sentences.append(_fullness(Context(thread.context_used, thread.context_size)))
    return " ".join(sentences)


def compacted(context: Context | None) -> str:
    done = "I have compacted this thread's conversation."
    return f"{done} {_fullness(context)}" if context and context.size else done


def planning(*, under_way: bool) -> str:
    then = "The work under way goes on as a plan." if under_way else "Tell me what to plan."
    return f"This thread is read-only until a plan is approved, or until `plan off`. {then}"


def planning_ended(*, later: bool) -> str:
    return "I may make changes in this thread again" + (
        ", once the planning under way is done." if later else "."
    )


def only_the_asker(name: str) -> str:
    return f"Only {escaped(name)}, whose request this is, can end the planning just now."


def no_such_command(name: str, listed: Sequence[str]) -> str:
    own = ", ".join(code(f"/{each}") for each in listed)
    return f"There is no command {code(f'/{name}')}. " + (
        f"`help` lists mine, and this project has {own}." if own else "`help` lists them."
    )


def not_in_project(name: str) -> Failure:
    detail = f"`agent.commands` lists {name}, but the agent has no such command of the project's"
    return Failure(detail, notice=f"This project has no command or skill {code(f'/{name}')}.")


def _amount(usage: Usage) -> str:
    tokens = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    if not usage.cost:  # some agents report no prices
        return tokens
    return f"${usage.cost:,.{2 if usage.cost >= 0.01 else 4}f} ({tokens})"


def _fullness(context: Context) -> str:
    share = context.used / context.size
    return f"The context is {share:.0%} full ({context.used:,} of {context.size:,} tokens)."
