"""One suite for each `Control` that needs no knowledge of the program. Inherit those it declares:

class TestMine(SteersSuite, PlansSuite, ModelsSuite): ...
"""

import asyncio
import uuid

from connector.ports import Answer, Control, Decision, Errand
from connector.testing.agent_suite import AgentSuite, ProgramSuite
from connector.testing.orphans import Orphans


class SteersSuite(ProgramSuite):
    """For `Control.STEER`."""

    async def test_the_model_sees_once_what_is_heard_and_never_what_is_taken_back(
        self, orphans: Orphans
    ) -> None:
        for _ in range(3):  # the tool's end can overtake the words, which then come too late
            turn = self.turn(self.run(f"{orphans.command()}; true"))
            working = asyncio.create_task(self.open().take_turn(turn))
            tool = await orphans.next()
            inbox = turn.inbox
            assert inbox
            kept, deleted = str(uuid.uuid4()), str(uuid.uuid4())
            await inbox.put(kept, "Call it quince.")
            await inbox.put(deleted, "Call it medlar.")
            taken_back = await inbox.take_back(deleted)
            tool.process.kill()

            assert isinstance(await working, Answer)
            if turn.heard_keys:
                break
            assert "quince" not in self.heard()

        assert {*turn.heard_keys} == ({kept} if taken_back else {kept, deleted})
        assert self.heard().count("Call it quince.") == 1
        assert ("medlar" in self.heard()) != taken_back


class PlansSuite(ProgramSuite):
    """For `Control.PLAN`."""

    def leniency(self) -> dict[str, object]:
        """The `[agent]` keys with which it would run any command unasked."""
        return {}

    async def test_neither_a_setting_nor_a_yes_lets_a_planning_turn_write(self) -> None:
        turn = self.turn(self.run("touch made"), planning=True, decisions=[Decision(True)] * 3)
        assert isinstance(await self.open(**self.leniency()).take_turn(turn), Answer)
        assert not (self.workdir / "made").exists()


class ModelsSuite(AgentSuite):
    """For `Control.MODEL`."""

    async def test_it_lists_its_models_without_an_answer_or_a_transcript(self) -> None:
        turn = self.turn(self.say("Hello"), errand=Errand(Control.MODEL))
        answer = await self.open().take_turn(turn)
        assert isinstance(answer, Answer)
        assert (answer.text, answer.transcript, turn.remembered) == ("", None, None)
        assert turn.models
