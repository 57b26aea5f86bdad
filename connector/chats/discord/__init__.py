"""Discord. Events come from its gateway through discord.py, and all else goes through httpx."""
