"""Links to an issue, a pull request or a comment, as either forge's pages give them."""

import re

from connector.ports import Link

_LINK = re.compile(
    r"https?://.+(?P<repository>/[^/]+/[^/]+)/(?:issues|pulls?)/(?P<number>\d+)[^#]*#?(?P<anchor>.*)"
)
_PAGES = ("issues/{}", "pull/{}", "pulls/{}", "pulls/{}/files")


def read_link(text: str) -> Link | None:
    """A comment has one anchor, but may be reached through any of its issue's pages."""
    if not (found := _LINK.fullmatch(text)):
        return None
    anchor = re.sub(r"^r(?=\d+$)", "discussion_r", found["anchor"])  # as GitHub's diff has it
    is_opening = not anchor or anchor.startswith(("issue-", "event-"))
    pages = (f"{found['repository']}/{page.format(found['number'])}" for page in _PAGES)
    return Link(url_endings=tuple(page if is_opening else f"{page}#{anchor}" for page in pages))
