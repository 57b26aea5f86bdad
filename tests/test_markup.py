import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from connector.ports.markup import MAX_PART, split, to_html, to_markdown

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def within(limit):
    return lambda text: len(text) <= limit


def test_tables_strikethrough_and_line_breaks():
    html = to_html("one\n~~two~~\n\n| a |\n|---|\n| b |")
    assert "one<br>\n<s>two</s>" in html
    assert "<td>b</td>" in html


def test_raw_html_and_script_links_are_only_text():
    html = to_html("<script>alert(1)</script> [x](javascript:alert(2)) **kept**")
    assert html == (
        "<p>&lt;script&gt;alert(1)&lt;/script&gt; [x](javascript:alert(2))"
        " <strong>kept</strong></p>"
    )


@pytest.mark.parametrize("url", ["data:image/png;base64,AA", "//example.org", "ftp://a.example"])
def test_other_links_are_not_live(url):
    assert to_html(f"[x]({url}) ![y]({url})") == f"<p>[x]({url}) ![y]({url})</p>"


def test_images_become_links():
    assert to_html("![a](https://a.example)") == '<p><a href="https://a.example">a</a></p>'
    assert to_html("[![a](https://a.example)](mailto:b@c.example)") == (
        '<p><a href="mailto:b@c.example">a</a></p>'
    )


@pytest.mark.parametrize("depth", [9, 10, 19, 20, 21, 2000])
@pytest.mark.parametrize("opener", ["> ", "- ", "[", "![", "*a "])
def test_no_depth_loses_words(opener, depth):
    assert "needle" in to_html(opener * depth + "needle")


@pytest.mark.parametrize(
    "markdown", ["| a |\n|---|\n| b | needle |", "[unused]: https://needle.example"]
)
def test_what_commonmark_would_drop_is_kept(markdown):
    assert "needle" in to_html(markdown)


def test_huge_markdown_is_shown_plain():
    assert to_html("<" * (MAX_PART + 1)) == f"<pre>{'&lt;' * (MAX_PART + 1)}</pre>"


def test_text_that_fits_costs_one_call():
    asked = []
    assert split("a\n\nb\n", lambda text: not asked.append(text)) == ["a\n\nb\n"]
    assert len(asked) == 1


def test_cuts_prefer_paragraphs_then_lines():
    assert split("one\ntwo two\n\nthree\nfour four", within(20)) == [
        "one\ntwo two",
        "three\nfour four",
    ]
    assert split("one one one\ntwo two two", within(20)) == ["one one one", "two two two"]


def test_a_code_block_is_closed_and_reopened():
    assert split("```py\nfirst()\nsecond()\n```\nend", within(24)) == [
        "```py\nfirst()\n```",
        "```py\nsecond()\n```\nend",
    ]


@pytest.mark.parametrize("unit", ["x", "word ", "line\n", "`", "```\ncode code code\n```\n"])
def test_work_is_linear_and_fits_never_sees_a_huge_text(unit):
    text = unit * (1_000_000 // len(unit))
    asked = []
    parts = split(text, lambda part: not asked.append(len(part)) and len(part) <= 4000)
    assert max(asked) <= MAX_PART
    assert sum(asked) < 4 * len(text)
    assert len(parts) < 400


words = st.text("abé🙂 ", max_size=150)
code = st.builds(
    lambda fence, lines: "\n".join([f"{fence}py", *lines, fence]),
    st.sampled_from(["```", "````", "~~~"]),
    st.lists(st.text("XY ", max_size=150), max_size=8),
)
documents = st.lists(words | code, max_size=12).map("\n".join)


@seeded
@given(documents, st.integers(20, 200))
def test_parts_fit_and_lose_nothing(text, limit):
    def letters(text):
        return re.sub(r"[\s`~]|py", "", text)

    parts = split(text, within(limit))
    assert all(len(part) <= limit for part in parts)
    assert letters("".join(parts)) == letters(text)


@seeded
@given(documents, st.integers(20, 200))
def test_code_stays_code_and_prose_stays_prose(text, limit):
    for part in split(text, within(limit)):
        for token in MarkdownIt().parse(part):
            assert not set(token.content) & set("abé🙂" if token.type == "fence" else "XY")


@seeded
@given(st.text("a`~- \n\r", max_size=200), st.integers(0, 50))
def test_any_text_and_any_limit_keep_every_letter(text, limit):
    assert "".join(split(text, within(limit))).count("a") >= text.count("a")


def test_rich_text_becomes_markdown_without_escapes():
    html = '<h1>Plan</h1><p>fix <b>my_file</b> * 2 <a href="https://a.example">here</a></p>'
    assert to_markdown(html) == "# Plan\n\nfix **my_file** * 2 [here](https://a.example)"


@pytest.mark.parametrize(
    "before",
    ["<div>" * 2000, "<blockquote>" * 50_000, "<li>a" * 50_000, "<" * 100_000, "&#" + "1" * 5000],
    ids=["deep", "deeper", "long", "brackets", "number"],
)
def test_awkward_html_keeps_its_words(before):
    assert to_markdown(f"{before} a &amp; needle").endswith("a & needle")
