import os

import pytest

from connector.system.pulse import read_pulse, write_pulse


def test_each_pulse_replaces_the_last_and_differs_from_it(tmp_path):
    write_pulse(tmp_path, ["matrix feed", "outbox"])
    first = read_pulse(tmp_path)
    write_pulse(tmp_path, [])
    second = read_pulse(tmp_path)
    assert (first.pid, first.stalled) == (os.getpid(), ["matrix feed", "outbox"])
    assert second.stalled == []
    assert second.beat != first.beat


@pytest.mark.parametrize("content", [b"", b'{"pid": 1', b"[]", b"{}", b"\xff\x00"])
def test_a_torn_pulse_is_no_pulse(tmp_path, content):
    (tmp_path / "pulse.json").write_bytes(content)
    assert read_pulse(tmp_path) is None


def test_a_pulse_that_cannot_be_written_stops_nothing(tmp_path):
    write_pulse(tmp_path / "gone", [])
    assert read_pulse(tmp_path / "gone") is None
