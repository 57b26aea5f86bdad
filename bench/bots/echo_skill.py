"""opsdroid's echo agent."""

from opsdroid.matchers import match_regex


@match_regex(r".*nonce")
async def echo(opsdroid, config, message):
    await message.respond(message.text)
