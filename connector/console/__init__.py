"""The web console, `/healthz` and `/metrics`, on loopback."""
