"""What the commands and the console show of the ledger. Nothing here writes to it."""
