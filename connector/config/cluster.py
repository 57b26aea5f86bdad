import socket
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from connector.ports.settings import Duration, Section


def _sensible(span: timedelta) -> timedelta:
    if not timedelta(seconds=1) <= span <= timedelta(hours=1):
        raise ValueError("must be between 1s and 1h")
    return span


Timeout = Annotated[Duration, AfterValidator(_sensible)]


class ClusterSettings(Section):
    host: str = Field(default_factory=socket.gethostname, min_length=1)
    lease: Timeout = timedelta(seconds=5)  # a silent process loses its locks after this long
    lost_after: Timeout = timedelta(seconds=20)  # and a silent worker its turns
