"""One package per chat. Its `plugin` module registers it, and loads the adapter when opened."""
