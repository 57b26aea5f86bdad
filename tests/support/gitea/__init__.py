"""A real Gitea, and people who use it."""
