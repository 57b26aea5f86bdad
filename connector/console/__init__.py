"""The web console, `/healthz` and `/metrics`, on loopback.

It is on by default and mostly unvisited, so each part loads its library at its first request.
"""
