from dataclasses import replace

from tests.support.process import eventually
from tests.support.steps import STEERS


async def test_a_correction_reaches_its_worker_and_outlives_it(cluster):
    cluster.policy = replace(cluster.policy, controls=STEERS)
    await cluster.run()
    first = await cluster.worker("a")
    cluster.say("slow", thread="t")
    call = await first.call()
    cluster.say("call it net_total", thread="t")
    await eventually(lambda: call.unseen)

    await first.kill()
    cluster.lose(first)
    resumed = await (await cluster.worker("b")).call()
    assert "call it net_total" in resumed.prompt
    cluster.say("and test it", thread="t")
    await eventually(lambda: resumed.unseen)
    resumed.step()
    resumed.end("All three.")

    await cluster.shows("All three.")
    assert [each.to_json()["answered_with"] for each in cluster.steps.requests()] == [None, 1, 1]
