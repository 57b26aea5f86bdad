"""The stages of a request's life. They meet only through the ledger.

A function that takes a `Tx` is a step that commits with whatever called it. The classes are the
loops that wait for work, talk to a chat or an agent, and commit what came of it.
"""
