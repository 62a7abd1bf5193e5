"""The text that a reader of a web page sees. Nothing that the page links to is fetched."""

import re
from collections.abc import Iterator

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

from .content import table_text

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "select", "iframe", "xml"}
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_PARAGRAPHS = {
    *("p", "h1", "h2", "h3", "h4", "h5", "h6", "title", "table", "ul", "ol", "dl", "pre", "hr"),
    *("blockquote", "section", "article", "header", "footer", "aside", "figure", "form"),
}
_LINES = {"div", "li", "dt", "dd", "tr", "td", "th", "caption", "figcaption", "address", "center"}
_MAX_SPAN = 50
# A break that merges with the breaks beside it, unlike the line feed of <br>.
_BREAK = "\x1e"


def html_text(markup: str) -> str:
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(markup.encode(errors="replace") or b"<p>", parser)
    if root is None:
        return ""
    # What follows a stray </html> is shown by browsers, and parsed as a sibling.
    parts = [root, *root.itersiblings()]
    for element in [element for part in parts for element in part.iterdescendants()]:
        hidden = "hidden" in element.attrib or _HIDDEN.search(element.get("style", ""))
        # Pages often hide their body until a script has run.
        if element.tag in _UNSEEN or (hidden and element.tag != "body"):
            element.drop_tree()
    return "\n\n".join(map(_text, parts)).strip()


def _text(root: HtmlElement) -> str:
    text = re.sub(f" *{_BREAK}[ {_BREAK}]*", "\n", "".join(_pieces(root)))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" *\n(?: (?! ))?", "\n", text)).strip()


def _pieces(root: HtmlElement) -> Iterator[str]:
    walk, verbatim = etree.iterwalk(root, events=("start", "end")), 0
    for event, element in walk:
        tag, starts = str(element.tag), event == "start"
        verbatim += (tag == "pre") * (1 if starts else -1)
        yield "\n\n" + _BREAK if tag in _PARAGRAPHS else _BREAK if tag in _LINES else ""
        text = element.text if starts else None if element is root else element.tail
        if starts and tag == "table" and (table := _table(element)):
            walk.skip_subtree()
            yield table
        elif starts:
            # A raised footnote mark must not become the last digit of a number.
            yield {"br": "\n", "li": "- ", "sup": "^"}.get(tag, "")
        if text:
            yield text if verbatim else re.sub(r"\s+", " ", text)


def _table(table: HtmlElement) -> str | None:
    """A merged cell is repeated in each place that it covers. None for a table used for layout."""
    rows = [row.xpath("td | th") for row in table.xpath("tr | */tr")]
    widest = max(map(len, rows), default=0)
    nests = len(rows) < 2 and table.find(".//table") is not None
    if widest < 2 or nests or table.get("role") == "presentation":
        return None
    grid: list[dict[int, str]] = [{} for _ in rows]
    for at, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[at]:
                column += 1
            text, across = _text(cell), _span(cell, "colspan")
            for row in grid[at : at + _span(cell, "rowspan")]:
                row.update(dict.fromkeys(range(column, column + across), text))
    whole = [[row.get(at, "") for at in range(max(row, default=-1) + 1)] for row in grid]
    # A heading across the table is said once.
    whole = [
        row[:1] if len(cells) == 1 == len(set(row)) else row
        for row, cells in zip(whole, rows, strict=True)
    ]
    return "\n".join([*map(_text, table.findall("caption")), table_text(whole)])


def _span(cell: HtmlElement, name: str) -> int:
    given = cell.get(name, "").strip()
    return min(max(int(given[:9]), 1), _MAX_SPAN) if given.isdecimal() else 1
