"""Work on the ledger as a whole: upgrading, backing up, copying and purging it."""
