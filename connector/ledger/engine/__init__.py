"""Opening the ledger, running transactions on it, and waking whoever waits for one."""
