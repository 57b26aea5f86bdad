"""What the operator does before and around a run: `init`, `doctor` and `service`."""
