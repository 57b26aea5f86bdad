import asyncio

from connector.rules.question import Question


async def test_a_workers_turn_frees_its_slot_while_it_waits_and_hears_the_answer(cluster):
    await cluster.run()
    worker = await cluster.worker("a", concurrency=1)
    cluster.say("slow", thread="t")
    call = await worker.call()
    waiting = asyncio.create_task(call.turn.ask(Question("Run this command?", "npm install")))
    await cluster.shows("npm install")
    cluster.say("meanwhile")
    await cluster.shows("re: meanwhile")
    cluster.say("no, use pnpm", thread="t")
    await cluster.shows("Refused by Ana")
    assert (await waiting).words == "no, use pnpm"
