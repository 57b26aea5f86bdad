"""From something said in a chat to a request in its thread's queue."""
