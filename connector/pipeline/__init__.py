"""The stages of a request's life: intake, turns and outbox. Work passes through the ledger.

A function that takes a `Tx` is a step, which commits with whatever called it. The classes are the
loops that wait for work, talk to a chat or an agent, and commit what came of it.
"""
