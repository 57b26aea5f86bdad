"""What the chats for GitHub and Gitea share. It is no plug-in itself.

A channel is a repository, known by its numeric id. A thread is an issue or a pull request, known by
its number, with all its reviews. A message's id is its kind and its number, such as `comment:7`,
because each kind is numbered apart. Each forge subclasses `Api`, `Reader`, `Poster`, `Pulls` and
`ForgeChat` for what it does differently.
"""
