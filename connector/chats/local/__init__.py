"""The built-in chat. It lives in the ledger, so `connector say` works while the run is down."""
