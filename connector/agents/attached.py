"""An agent that we do not start: an open session takes its requests with `connector watch`."""

from connector.ports import AgentPlugin
from connector.ports.settings import AgentSettings

plugin = AgentPlugin(
    about="a session that you have open takes the requests",
    settings=AgentSettings,
    pulls_work=True,
    uses_workdir=False,
)
