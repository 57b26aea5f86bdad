"""What the operator is advised to do, in the same words wherever it is shown."""

import shlex

from connector.rules.ids import PersonId
from connector.rules.policy import Policy
from connector.rules.request import Request


def to_let_in(request: Request, person: str, policy: Policy) -> str:
    """How to allow the person for whom the request was refused, without dropping anyone."""
    chat, _, sender = person.partition(":")
    steps = []
    if PersonId(person) not in policy.allowed:
        flag = f"start the connector with a further `--allow {shlex.quote(person)}`"
        command = f"run `connector allow {shlex.quote(person)}`"
        steps.append(flag if policy.ignores_grants else command)
    if not policy.is_open(chat, request.channel, sender):
        table = f'[channels."{policy.table_of(chat, request.channel)}"]'
        steps.append(f"add the id to `allow` under `{table}` and run `connector reload`")
    return f"To let them in, {', and '.join(steps)}." if steps else "They are allowed now."
