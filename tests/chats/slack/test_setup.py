import pytest
from pydantic import ValidationError

from connector.chats.slack.settings import SlackSettings
from connector.ports import CarriesFiles, Edits, Inspects, Reacts


def test_what_slack_can_do(chat):
    assert all(isinstance(chat, ability) for ability in (Edits, Reacts, CarriesFiles, Inspects))
    assert chat.follow_ups


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ({"bot_token": "xapp-1"}, "must be the xoxb- token"),
        ({"app_token": "xoxb-1"}, "must be the xapp- token"),
        ({"base_url": "http://slack.example/api/"}, "must start with https://"),
    ],
)
def test_swapped_tokens_and_plain_http_are_caught(mistake, advice):
    with pytest.raises(ValidationError, match=advice):
        SlackSettings.model_validate({"bot_token": "xoxb-1", "app_token": "xapp-1"} | mistake)


async def test_doctor_names_a_missing_scope_and_a_bad_app_token(chat, server):
    server.scopes.remove("files:write")
    server.app_token = "xapp-another"

    problems = {finding.check: finding.detail for finding in await chat.check() if not finding.ok}

    assert problems.keys() == {"scopes", "app token"}
    assert problems["scopes"] == "missing files:write"


async def test_an_unknown_person_is_none(chat):
    assert await chat.person("U0NOBODY") is None


async def test_a_channel_is_known_by_its_name_or_its_id(chat, world):
    ops = world.workspace.add_channel(name="ops")
    world.workspace.add_channel(name="secret", has_bot=False)

    found = await chat.resolve_channels(["#Ops", "ops", ops, "#secret", "C404", "#"])

    assert found == {"#Ops": [ops], "ops": [ops], ops: [ops]}
