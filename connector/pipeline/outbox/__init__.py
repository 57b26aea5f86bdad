"""From the ledger back into the chat."""
