"""People's Markdown: what a reader sees of it, and whom it mentions. No I/O.

Neither forge says who was mentioned. A mention in code, a quotation or an HTML comment asks nothing
of anyone, so those are masked first. The parser finds the blocks. It gives no positions within
them, and takes quadratic time over some, so their code spans and comments are found here.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from connector.ports.markup import MAX_NESTING, MAX_PART

_CODE, _QUOTED, _HIDDEN = "\x01", "\x02", "\x03"  # what a masked character is replaced with

_MENTION = re.compile(r"(?<![\w/@.\\-])@([A-Za-z0-9](?>(?:[\w-]|\.(?=\w))*))(/[\w.-]+)?")
_INLINE = re.compile(r"\\[\\`<]|`+|<!--")
_TAG = re.compile(r"<(/?)(blockquote|code|pre)(?:\s[^<>]*+)?>", re.IGNORECASE)
_NO_WORDS = re.compile(rf"[\s*_(,{_QUOTED}{_HIDDEN}]*+")
_AFTER_NAME = re.compile(r"[,:]?[ \t]*+")
_QUOTED_MAIL = re.compile(
    r"^(?:On .{1,200}\s.{0,200}wrote:|-{3,20} ?Original Message|_{10,80}\s{1,4}From: )", re.M
)


@dataclass(frozen=True, slots=True)
class Words:
    text: str  # without HTML comments, and without the bot's name where that opens it
    addressed: bool = False
    others: tuple[str, ...] = ()  # the other logins that it mentions
    to_other: bool = False  # it opens with a mention of someone else


def read(body: str, login: str) -> Words:
    """Read a text as the bot called `login`. Past `MAX_PART` characters, nothing is a mention."""
    text = re.sub(r"\r\n?", "\n", body).translate(dict.fromkeys(range(4)))
    if "@" not in text and "<!--" not in text:
        return Words(text.strip("\n").rstrip())
    mask = _masked(text[:MAX_PART])
    mentions = list(_MENTION.finditer(mask))
    ours = [each for each in mentions if each[0][1:].lower() == login.lower()]
    others = (each[1].lower() for each in mentions if not each[2])
    first_word = _end_of(_NO_WORDS, mask, 0)
    opening = mentions[0] if mentions and mentions[0].start() == first_word else None
    if ours and ours[0] is opening:
        mask = _without_name(mask, opening)
    if ours and not mask[ours[-1].end() :].strip(f" \t\n{_HIDDEN}"):
        mask = mask[: ours[-1].start()].ljust(len(mask), _HIDDEN)
    shown = "".join(char for char, masked in zip(text, mask, strict=False) if masked != _HIDDEN)
    return Words(
        (shown + text[MAX_PART:]).strip("\n").rstrip(),
        addressed=bool(ours),
        others=tuple(dict.fromkeys(name for name in others if name != login.lower())),
        to_other=opening is not None and opening not in ours,
    )


def without_quoted_mail(body: str) -> str:
    """Cut a reply by email where the message that it answers begins."""
    return _QUOTED_MAIL.split(body.replace("\r\n", "\n"), maxsplit=1)[0]


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _without_name(mask: str, name: re.Match[str]) -> str:
    start, end = name.span()
    while start and mask[start - 1] in "*_" and mask.startswith(mask[start - 1], end):
        start, end = start - 1, end + 1  # it is in bold or italics
    end = _end_of(_AFTER_NAME, mask, end)
    return mask[:start] + _HIDDEN * (end - start) + mask[end:]


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).disable("inline")


def _masked(text: str) -> str:
    """Return a text of the same length, in which only the writer's own visible prose is left."""
    starts = [0, *(line.end() for line in re.finditer("\n", text)), len(text)]
    mask, quotes = [_CODE if char.strip() else char for char in text], 0
    for token in _parser().parse(text):
        quotes += {"blockquote_open": 1, "blockquote_close": -1}.get(token.type, 0)
        if token.map is None:
            continue
        start, end = (starts[line] for line in token.map)
        if token.type == "blockquote_open" and quotes == 1:
            mask[start:end] = _QUOTED * (end - start)
        elif token.type in ("inline", "html_block"):
            if not quotes:
                mask[start:end] = text[start:end]
            for first, last, kind in _spans(text[start:end], is_html=token.type == "html_block"):
                if kind == _HIDDEN or not quotes:
                    mask[start + first : start + last] = kind * (last - first)
    return _with_elements_masked("".join(mask))


def _spans(block: str, *, is_html: bool) -> Iterator[tuple[int, int, str]]:
    """Find the code spans and the HTML comments in one block."""
    runs: defaultdict[int, deque[int]] = defaultdict(deque)  # where each length of backticks ends
    for run in () if is_html else re.finditer("`+", block):
        runs[len(run[0])].append(run.end())
    position, last_comment_end = 0, block.rfind("-->")
    while found := _INLINE.search(block, position):
        position = found.end()
        if found[0].startswith("`"):
            ends = runs[len(found[0])]
            while ends and ends[0] <= position:
                ends.popleft()
            if ends:
                position = ends[0]
                yield found.start(), position, _CODE
        elif found[0] == "<!--" and last_comment_end >= position - 2:
            position = block.index("-->", position - 2) + 3
            yield found.start(), position, _HIDDEN
        elif found[0] == "<!--" and is_html:  # never closed, so it hides all the rest
            yield found.start(), len(block), _HIDDEN
            return


def _with_elements_masked(mask: str) -> str:
    """Mask the code and the quotations that are written as HTML."""
    pieces, position, depth, kind = [], 0, 0, _CODE
    for tag in _TAG.finditer(mask):
        if not tag[1] and not depth:
            pieces.append(mask[position : tag.start()])
            position, kind = tag.start(), _QUOTED if tag[2].lower() == "blockquote" else _CODE
        elif tag[1] and depth == 1:
            pieces.append(re.sub(f"[^{_HIDDEN}]", kind, mask[position : tag.end()]))
            position = tag.end()
        depth = max(depth + (-1 if tag[1] else 1), 0)
    rest = mask[position:]
    return "".join([*pieces, re.sub(f"[^{_HIDDEN}]", kind, rest) if depth else rest])
