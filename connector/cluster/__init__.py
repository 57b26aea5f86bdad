"""Several hosts on one PostgreSQL. The ledger decides what may run; Procrastinate carries it.

`engine` and `worker` are a worker's side, `roster` is the run's. Only `lead` is used with SQLite.
"""
