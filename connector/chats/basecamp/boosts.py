"""Boosts on the bot's open questions, as reactions."""

from collections.abc import Sequence

from connector.chats.basecamp.api import Api
from connector.chats.basecamp.payloads import Boost, Event
from connector.ports import ChatError, Feed, Reaction, Refused, Throttled

BOOSTED = "boost.created"


async def read(api: Api, feed: Feed, events: Sequence[Event]) -> list[Reaction]:
    """Fetch the boosts that these events tell of, if they may be on a question that is open."""
    boosts = [event for event in events if event.event_type == BOOSTED]
    if boosts and not await feed.question_on_its_way():
        questions = {message_id for _, message_id in await feed.open_questions()}
        boosts = [event for event in boosts if str(event.recording_id) in questions]
    found = [await _fetch(api, feed, event) for event in boosts]
    return [reaction for reaction in found if reaction]


async def _fetch(api: Api, feed: Feed, event: Event) -> Reaction | None:
    if not (number := event.details and event.details.boost_id):
        return None
    try:
        boost = Boost.read(await api.call(lambda a: a.boosts.get_boost(boost_id=number)))
    except Refused:  # it was taken away again
        return None
    except Throttled:
        raise
    except ChatError as error:
        await api.server_time()  # this raises if all of Basecamp is down
        await feed.report_skipped(str(event.bucket_id), str(event.id), str(error))
        return None
    return Reaction(
        channel=str(event.bucket_id),
        message_id=str(event.recording_id),
        sender=boost.booster.id,
        sender_name=boost.booster.name,
        made_at=event.created_at,
        emoji=boost.content.strip(),
        from_bot=boost.booster.is_bot or bool(event.performed_by_id),
    )
