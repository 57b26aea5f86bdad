"""Gitea and Forgejo. What they share with GitHub is in `connector.chats.forge`."""
