"""The durable record through which the stages, and the processes, meet.

`store` opens it and runs transactions. The other modules hold one table's queries each; those on
the path from mention to answer are `Prepared`.
"""
