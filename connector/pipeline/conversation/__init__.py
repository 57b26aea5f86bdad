"""What the connector says and hears by itself, with no turn of the agent."""
