"""The queries, a module for each subject. Each function takes the transaction to run in."""
