"""From a queued request to its answer or notice."""
