"""The proof of the promise. `docs/chaos.md` has the method."""
