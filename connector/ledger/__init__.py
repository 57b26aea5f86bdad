"""The durable record through which the stages, and the processes, meet."""
