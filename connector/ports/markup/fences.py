"""Code blocks, for a chat that takes any three backticks as their start or their end."""

import re

from connector.ports.markup import blocks

_FENCE = "```"
_TWO_OF_THREE = re.compile("``(?=`)")


def with_simple_fences(markdown: str) -> str:
    """Put each code block between two fences of three backticks, even one that was left open.

    Backticks in the code would end it early, so a zero-width space parts them.
    """
    pieces, done = [], 0
    for block in blocks.code(markdown):
        mark = block.closing.lstrip(" >")
        opening = markdown[block.start : block.body_start].replace(mark, _FENCE, 1)
        code = _TWO_OF_THREE.sub("``\u200b", markdown[block.body_start : block.body_end])
        closing = block.closing.replace(mark, _FENCE)
        lines = (opening + code).removesuffix("\n")
        pieces += [markdown[done : block.start], f"{lines}\n{closing}\n"]
        done = block.end
    return "".join([*pieces, markdown[done:]])
