"""Claude Code, through its SDK. `plugin` registers it."""
