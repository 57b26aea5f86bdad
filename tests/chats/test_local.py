from connector.chats.local.overtaking import Overtaking
from connector.ledger.tables import local


def test_a_bystander_overtakes_a_flood_but_never_their_own_words_or_their_threads(steps):
    steps.start(allow=frozenset(f"local:{name}" for name in ("ana", "ben", "cy", "flood")))
    overtaking = Overtaking()

    def say(*said):
        for sender, thread in said:
            steps.do(local.say, thread, sender, f"{sender} in {thread}")
        return [each.text for each in steps.do(overtaking.find, 0)]

    flood = [("flood", f"f{number}") for number in range(99)]
    assert say(*flood, ("ana", "a"), ("eve", "e")) == ["flood in f0", "ana in a"]
    assert say(("flood", "g")) == []
    assert say(("ana", "b"), ("ben", "f29"), ("ben", "c")) == ["ana in b"]
    assert say(("cy", "d"), ("ana", "d")) == []  # the second may be a stop
