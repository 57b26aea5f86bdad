"""What people reply to an agent's question: words, an emoji, or a button.

A reply counts only if it was made after the question appeared. Until the chat has told us when that
was, a reply is kept, and judged afterwards.
"""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import posts, questions, requests, threads
from connector.ledger.tables.questions import Asked
from connector.pipeline.conversation import approvals
from connector.pipeline.turns import queue
from connector.rules import asking, context
from connector.rules.command import is_command
from connector.rules.ids import person_id
from connector.rules.message import Message, Reaction
from connector.rules.post import Kind, Outgoing
from connector.rules.question import (
    REFUSED,
    Decision,
    Question,
    read_plain_reply,
    read_reaction,
    read_reply,
)
from connector.rules.request import Phase, Request


def is_awaited(tx: Tx, head: Request, message: Message) -> bool:
    """Could this message, which mentions nobody, answer the question of the thread's head?"""
    if not (head.asking and message.sender in asking.deciders(head, tx.policy)):
        return False
    asked = questions.latest(tx, head)
    earliest = (asked and asked.posted_at) or head.made_at
    return earliest <= message.made_at and _has_words(tx, head, message.text)


def take_reply(tx: Tx, reply: Request, head: Request) -> bool:
    """Take the request as a reply to the head's question. Returns False if it is none."""
    asked = questions.latest(tx, head) if head.attempt else None
    if not asked or reply.from_bot or reply.retries or reply.wordless:
        return False
    if not _has_words(tx, head, reply.text):
        return False
    deciders = asking.deciders(head, tx.policy)
    may_answer = reply.writers.issubset(deciders)
    if head.asking and may_answer and asked.posting:
        requests.update(tx, reply.id, deferred=True)
        return True
    meant = _question_meant(tx, head, reply)
    if meant is None:
        return False
    is_open = head.asking and meant.id == asked.id
    if is_open and may_answer:
        decision = _decision(tx, head, asked.question, reply)
        approvals.decide(tx, head, asked, decision, reply.sender, reply.sender_name)
        # The edited question is all that the thread sees. This is what `connector say` prints.
        queue.answer_quietly(
            tx, reply.id, "Going ahead." if decision.granted else "Understood: no."
        )
    elif read_plain_reply(meant.question, reply.text):
        names = requests.names(tx, head.chat, deciders)
        queue.answer(tx, reply.id, asking.not_yours(names) if is_open else asking.TOO_LATE)
    else:
        return False
    return True


def _has_words(tx: Tx, head: Request, text: str) -> bool:
    """Is there text that can be an answer? A command stays a command."""
    fits = len(text.encode(errors="replace")) <= tx.policy.max_text
    controls = tx.policy.controls_in(head.chat, head.channel)
    return fits and bool(text.strip()) and not is_command(text, controls)


def _question_meant(tx: Tx, head: Request, reply: Request) -> Asked | None:
    """The question that the reply points at, or else the latest one that its sender could see."""
    seen = [q for q in questions.of(tx, head) if q.posted_at and q.posted_at <= reply.made_at]
    pointed_at = [each for each in seen if reply.reply_to in each.messages]
    return (pointed_at or seen)[-1] if seen else None


def _decision(tx: Tx, head: Request, question: Question, reply: Request) -> Decision:
    if plain := read_plain_reply(question, reply.text):
        return plain
    owner = threads.as_seen_by(tx, head).owner
    if owner and reply.writers != {owner}:  # in a 1on1 only the owner's words reach the agent
        return REFUSED
    files = [context.file_line(each["name"], given=False) for each in reply.attachments or ()]
    return read_reply(question, "\n".join([reply.text, *files]))


def take_reaction(tx: Tx, chat: str, reaction: Reaction) -> None:
    """Let an emoji or a button answer the open question that it is on, if there is one."""
    from_bot = reaction.from_bot or person_id(chat, reaction.sender) in tx.policy.bots
    if from_bot or not tx.policy.allows(chat, reaction.channel, reaction.sender):
        return
    for head in requests.in_phase(tx, Phase.WORKING):
        here = (head.chat, head.channel) == (chat, reaction.channel)
        if here and head.asking and (asked := questions.latest(tx, head)):
            if asked.posting:
                questions.keep_reaction(tx, asked, reaction)
            elif reaction.message_id in asked.messages:
                _react(tx, head, asked, reaction)


def _react(tx: Tx, head: Request, asked: Asked, reaction: Reaction) -> None:
    deciders = asking.deciders(head, tx.policy)
    if reaction.sender in deciders:
        if decision := read_reaction(asked.question, reaction.emoji, reaction.choice):
            approvals.decide(tx, head, asked, decision, reaction.sender, reaction.sender_name)
    elif reaction.choice:  # an emoji may be only an opinion, but a dead button needs explaining
        remark = asking.not_yours(requests.names(tx, head.chat, deciders))
        if not any(p.id > asked.post_id and p.text == remark for p in posts.of_request(tx, head)):
            posts.add(tx, head, Kind.REMARK, remark)


def replay_reactions(tx: Tx, question: Outgoing) -> None:
    """Judge those that were kept while the question was on its way."""
    for reaction in questions.release_reactions(tx, question):
        take_reaction(tx, question.chat, reaction)
