"""An example plug-in: the agent `shout` and the chat `folder`. See docs/plugins.md."""
