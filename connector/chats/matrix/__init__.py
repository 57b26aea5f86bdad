"""Matrix, over the client-server API.

In:   sync (the loop) → gaps → reader → messages, with invites, locked and backlog beside it
Out:  poster → content
Both: client: rooms, channels, timeline, media, encryption → homeserver (sign-in) → transport (HTTP)
"""
