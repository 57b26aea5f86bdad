"""Strategies for what a chat might send, and for what an agent might write."""

from hypothesis import strategies as st

_ODD = ("a", " ", "\\", "\r", "\0", "9", "é", "\u202e", "\U0010ffff")


def texts(*pieces):
    """Text made of odd characters, and of the pieces that mean something to a parser."""
    return st.lists(st.sampled_from([*pieces, *_ODD]), max_size=20).map("".join)


def json_values(keys, strings):
    values = st.sampled_from([None, True, 0, -1, 10**30, 0.5, float("nan")]) | strings
    for _ in range(3):
        objects = st.lists(st.tuples(st.sampled_from(keys), values), max_size=2).map(dict)
        values = values | objects | st.lists(objects, max_size=2)
    return values


def spoiled(sound, keys, values):
    """A sound payload, with a few fields replaced or added."""
    return st.dictionaries(st.sampled_from(keys), values, max_size=3).map(lambda new: sound | new)


MARKDOWN = texts(
    *("\n", "\n\n", "```\n", "`", "# ", "> ", "- ", "| a | b |\n|---|---|\n", "**", "[", "](", ")"),
    *("<!here>", "<@U1>", "@channel", "&lt;", "&#60;", "<b>", '"', "https://a.example/b", "🙂"),
)
