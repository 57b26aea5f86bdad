"""Settings: `settings` declares them, `sources` says where they are, and `loading` reads them."""
