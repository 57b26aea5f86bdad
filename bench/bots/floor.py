"""The floor: the least that a Matrix bot can do. It stores nothing. Usage: floor.py URL TOKEN"""

import asyncio
import secrets
import sys

import aiohttp


async def reply(http, room, event):
    content = {
        "msgtype": "m.notice",
        "body": event["content"]["body"],
        "m.relates_to": {"rel_type": "m.thread", "event_id": event["event_id"]},
    }
    async with http.put(f"rooms/{room}/send/m.room.message/{secrets.token_hex(8)}", json=content):
        pass


async def main(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession(f"{url}/_matrix/client/v3/", headers=headers) as http,
        asyncio.TaskGroup() as replies,
    ):

        async def sync(limit, **query):
            query["filter"] = f'{{"room": {{"timeline": {{"limit": {limit}}}}}}}'
            async with http.get("sync", params=query, raise_for_status=True) as response:
                return await response.json()

        page = await sync(1)
        while True:
            page = await sync(100, since=page["next_batch"], timeout=30_000)
            for room, news in page.get("rooms", {}).get("join", {}).items():
                for event in news["timeline"]["events"]:
                    if event["content"].get("msgtype") == "m.text":
                        replies.create_task(reply(http, room, event))


asyncio.run(main(*sys.argv[1:]))
