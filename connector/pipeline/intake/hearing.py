"""Which thread a message belongs to, and whether one that mentions nobody is meant for us."""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import passed_over, posts, requests, threads
from connector.pipeline.conversation import answers
from connector.rules import wording
from connector.rules.command import read_command
from connector.rules.message import Message
from connector.rules.passing_over import PassedOver
from connector.rules.post import Kind
from connector.rules.request import SCHEDULE, State
from connector.rules.thread import Thread


def thread_of(tx: Tx, chat: str, message: Message) -> Thread | None:
    """Find the message's thread, and record who has spoken there."""
    thread = threads.find(tx, chat, message.channel, message.thread)
    thread = thread or _continued(tx, chat, message)
    if thread is None:
        return None
    if not message.addressed and message.made_at < thread.opened_at:
        passed_over.add(tx, thread.id, message, PassedOver.BEFORE_US)
        return None
    is_first = thread.speaker is not None and thread.speaker.startswith(SCHEDULE)
    alone = (is_first or thread.speaker == message.sender) and not message.from_bot
    return threads.update(tx, thread.id, speaker=message.sender if alone else None)


def _continued(tx: Tx, chat: str, message: Message) -> Thread | None:
    """The scheduled prompt's thread, if the message is a reply under its answer."""
    if message.opens_thread and not message.reply_to:
        return None
    thread = threads.by_alias(tx, chat, message.channel, message.thread)
    if thread is None and message.reply_to:
        thread = threads.by_alias(tx, chat, message.channel, message.reply_to)
        if thread:  # we answer in the reply's own thread, so the conversation goes on there
            threads.add_alias(tx, thread, message.thread)
    return thread


def is_implied(tx: Tx, thread: Thread, message: Message) -> bool:
    """Is this a follow-up, an answer to our question, or a command about the work at hand?"""
    if rule := _rule_against(tx, thread, message):
        passed_over.add(tx, thread.id, message, rule)
    if rule is PassedOver.NOT_ALONE:
        explain_passing_over(tx, thread, message.sender)
    return rule is None


def _rule_against(tx: Tx, thread: Thread, message: Message) -> PassedOver | None:
    if message.from_bot:
        return PassedOver.FROM_BOT
    if not tx.policy.allows(thread.chat, thread.channel, message.sender):
        return PassedOver.NOT_ALLOWED
    if message.to_other:
        return PassedOver.TO_OTHER
    if follows_up(tx, thread, message.sender) or _is_about_the_work(tx, thread, message):
        return None
    return PassedOver.NOT_ALONE if thread.chat in tx.policy.follow_ups else PassedOver.NO_FOLLOW_UPS


def _is_about_the_work(tx: Tx, thread: Thread, message: Message) -> bool:
    head = requests.head(tx, thread.id)
    if (invocation := read_command(message.text)) and invocation.command.needs_no_mention:
        work = head or next(iter(requests.in_thread(tx, thread.id, State.ADMITTED, most=1)), None)
        if work and work.made_at <= message.made_at:
            return True
    return head is not None and answers.is_awaited(tx, head, message)


def follows_up(tx: Tx, thread: Thread, sender: str) -> bool:
    """Is the sender alone with us here, so that whatever they say is for us?"""
    return thread.chat in tx.policy.follow_ups and thread.speaker == sender


def explain_passing_over(tx: Tx, thread: Thread, sender: str) -> None:
    """Tell whoever began the conversation, once, that they need a mention now."""
    if thread.told_to_mention or thread.chat not in tx.policy.follow_ups:
        return
    first = requests.first_by_a_person(tx, thread.id)
    if first and first.sender == sender and thread.owner in (None, sender):
        threads.update(tx, thread.id, told_to_mention=True)
        posts.add(tx, first, Kind.REMARK, wording.MENTION_ME)
