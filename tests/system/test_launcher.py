import pytest

from connector.rules.outcome import Failure, Interruption, TranscriptLost
from tests.support.turn import make_launcher


@pytest.mark.parametrize("kind", [Failure, Interruption, TranscriptLost])
def test_no_outcome_quotes_a_key_from_the_agents_environment(tmp_path, kind):
    outcome = make_launcher(tmp_path).redact_outcome(
        kind("bad hunter22"), {"A_API_KEY": "hunter22"}
    )

    assert outcome == kind("bad [secret]")
