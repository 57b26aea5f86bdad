import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from connector.ports.markup import (
    MAX_PART,
    converter,
    estimate_tags,
    replace_tables,
    split,
    to_html,
    to_markdown,
)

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


@pytest.mark.parametrize("tag", ["soup", "list", "hn", "_document_", "h99999", "svg:a"])
def test_a_tag_that_the_converter_mistakes_costs_no_formatting(tag):
    assert to_markdown(f"<{tag}>x</{tag}> <b>y</b>").endswith(" **y**")


def test_when_the_converter_fails_the_words_and_addresses_are_kept(monkeypatch):
    monkeypatch.setattr(converter, "convert", lambda page: 1 / 0)
    html = '<p>see <a href="https://a.example">this</a></p><img alt="a graph"><!-- no -->1 < 2'
    assert to_markdown(html) == "see (https://a.example) this\n(a graph) 1 < 2"


def test_lists_and_tables_become_markdown():
    html = '<ol start="9"><li>a<ul><li>b</li></ul></li><li>c</li></ol>'
    html += "<table><tr><th>d</th><th>e</th></tr><tr><td>f</td><td>g</td></tr></table>"
    assert to_markdown(html) == "9. a\n   - b\n10. c\n\n| d | e |\n| --- | --- |\n| f | g |"


@pytest.mark.parametrize(
    "html",
    [
        ('<ol start="' + "9" * 4000 + '"><li>') * 2 + "a\n" * 15_000,
        '<ol start="999999999"><li>' * 18 + "a\n" * 15_000,
        "<blockquote>" * 200 + "a\n" * 15_000,
        "<table><tr>" + '<td colspan="1000">a</td>' * 1000,
    ],
    ids=["numbers", "lists", "quotes", "spans"],
)
def test_markdown_is_in_proportion_to_its_html(html):
    markdown = to_markdown(html)
    assert len(markdown) < 5 * len(html)
    assert markdown.count("a") >= 1000


def soup_of(*pieces):
    return st.lists(st.sampled_from([*pieces, "Z", "Z", " ", "\n"]), max_size=60).map("".join)


TAGS = ["a", "b", "blockquote", "br", "code", "dd", "h1", "li", "ol", "pre", "soup", "table", "td"]
tag_soup = soup_of(
    *(f"<{end}{tag}>" for tag in [*TAGS, "tr"] for end in ("", "/")),
    *('<ol start="²">', '<td colspan="19">', "<a href='x>", "< ", "&#", "&", ">", '"', "<![", "<?"),
)
markdown_soup = soup_of(
    *("|", "|-|\n", "|:-:|-|\n", "> ", "- ", "1. ", "  ", "\n\n", "# ", "*", "`", "\\", "\r"),
    *("```\n", "~~~\n", "[", "]", "<", "<b>", "&"),
)


@seeded
@given(tag_soup)
def test_any_html_keeps_its_words(html):
    markdown = to_markdown(html)
    assert markdown.count("Z") == html.count("Z")
    assert len(markdown) <= 20 * len(html)


@seeded
@given(markdown_soup)
def test_any_markdown_keeps_its_words_and_opens_no_tag_of_its_own(markdown):
    html = to_html(markdown)
    assert html.count("Z") == markdown.count("Z")
    assert "<b>" not in html
    assert len(html) <= 50 * len(markdown)


@seeded
@given(markdown_soup, st.integers(0, 80))
def test_a_split_of_any_markdown_keeps_every_word_in_order(markdown, limit):
    numbers = iter(range(0x4E00, 0x5000))
    text = re.sub("Z", lambda _: chr(next(numbers)), markdown)
    kept = re.findall("[\u4e00-\u5000]", "".join(split(text, within(limit))))
    assert list(dict.fromkeys(kept)) == re.findall("[\u4e00-\u5000]", text)


def test_short_rows_are_not_padded_and_alignment_needs_no_style():
    html = to_html("|a" * 100 + "|\n" + "|-:" * 100 + "|\n" + "|x|\n" * 500)
    assert html.count('<td align="right">x</td>') == html.count("<td") == 500
    assert "style" not in html


@pytest.mark.parametrize("margin", ["", "> "])
def test_each_part_of_a_table_has_its_heading(margin):
    lines = ["| n | square |", "|--:|---|", *(f"| {n} | {n * n} |" for n in range(400))]
    text = "\n".join(margin + line for line in lines)
    pages = [to_html(part) for part in split(f"Squares:\n\n{text}\n\nDone.", within(1000))]

    assert len(pages) > 5
    assert all("<th>square</th>" in page and "|" not in page for page in pages)
    assert sum(page.count("<td>") for page in pages) == 400


def test_a_heading_too_large_to_repeat_is_not():
    text = "|a" * 40 + "|\n" + "|-" * 40 + "|\n" + "|x|\n" * 500
    parts = split(text, within(170))
    assert max(map(len, parts)) <= 170
    assert "".join(parts).count("a") == 40


@pytest.mark.parametrize("length", [90, 150])
def test_a_fence_too_long_to_repeat_is_repeated_bare(length):
    parts = split("~~~" + "a" * length + "\n" + "code()\n" * 50, within(100))
    assert max(map(len, parts)) <= 100
    assert "".join(parts).count("a") == length
    assert all(part.startswith("~~~\ncode()") for part in parts[2:])


def test_the_rest_of_a_nested_list_is_still_a_list():
    text = "1. outer\n   - inner\n" + "".join(f"     - item {n}\n" for n in range(100))
    pages = [to_html(part) for part in split(text, within(300))]
    assert sum(page.count("<li>item") for page in pages) == 100


def test_a_quote_and_the_code_in_it_go_on_as_such():
    text = "> " + "word " * 100 + "\n> ```\n" + "> code()\n" * 50 + "> ```"
    for page in map(to_html, split(text, within(200))):
        assert page.startswith("<blockquote>") and page.endswith("</blockquote>")
        assert "code()" not in re.sub(r"(?s)<pre>.*?</pre>", "", page)


def test_a_heading_stays_with_what_follows_it():
    assert split("one two three\n\n# Next\n\nfour five", within(28))[1] == "# Next\n\nfour five"


@pytest.mark.parametrize("unit", ["- a\n", "|a|b|\n|:-|-|\n|c|d|\n", "**a** `b` <c>\n\n", "a\n"])
def test_the_estimate_covers_ordinary_markdown(unit):
    text = unit * 100
    assert len(to_html(text)) <= len(text) + estimate_tags(text)


def test_tables_outside_code_can_be_redrawn():
    table = "| a | b |\n|---|--:|\n| x \\| y | 2 |\nshort\n"
    code = f"```\n{table}```"

    redrawn = replace_tables(f"Before\n\n{table}\nAfter\n{code}", repr)

    assert redrawn == f"Before\n\n[['a', 'b'], ['x | y', '2'], ['short']]\n\nAfter\n{code}"
