"""Matrix, over the client-server API.

In:   sync (the loop) → reader (events to messages), with invites and locked beside it
Out:  poster → content
Both: client: rooms, timeline, media, encryption → homeserver (sign-in) → transport (HTTP)
"""
