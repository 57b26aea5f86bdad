import socket

from pydantic import Field

from connector.config.values import Section


class ClusterSettings(Section):
    host: str = Field(default_factory=socket.gethostname)
