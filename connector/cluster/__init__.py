"""Several hosts on one PostgreSQL. The ledger decides what may run; Procrastinate carries it.

`worker` and `engine` are a worker's side, and `roster` is the leader's.
"""
