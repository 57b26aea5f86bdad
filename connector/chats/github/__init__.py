"""GitHub and its Enterprise servers. What they share with Gitea is in `connector.chats.forge`."""
