"""Any agent that speaks the Agent Client Protocol, with ready profiles for three of them."""

from connector.agents.acp.agent import AcpAgent

__all__ = ["AcpAgent"]
