"""One adapter per chat. Each is imported only when its chat is configured."""
