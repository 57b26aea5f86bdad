"""Settings. `sources` finds and merges them, and `settings` checks them.

Nothing is imported here, so that commands which only need to find the ledger start quickly.
"""
