"""The text that a reader of a web page sees. Nothing that the page links to is fetched."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from mimetypes import guess_extension

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from .content import TICKS, Attachment, Content, table_text
from .pictures import LOGO_PIXELS

_UNSEEN = {
    *("script", "style", "template", "noscript", "nav", "xml", "datalist", "desc", "metadata"),
    *("s", "del", "strike", "annotation", "annotation-xml"),
}
_STRUCK = re.compile(r"text-decoration(?:-line)?\s*:[^;]*line-through", re.IGNORECASE)
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_PARAGRAPHS = {
    *("p", "h1", "h2", "h3", "h4", "h5", "h6", "title", "table", "ul", "ol", "dl", "pre", "hr"),
    *("blockquote", "section", "article", "header", "footer", "aside", "figure", "form"),
}
_LINES = {
    *("div", "li", "dt", "dd", "tr", "td", "th", "caption", "figcaption", "address", "center"),
    *("fieldset", "legend", "summary", "textarea", "text"),
}
_FRAMES = {"iframe", "frame", "embed", "object"}
_FORMULA = "mfrac, msup, msub, msubsup, msqrt, mroot, munder, mover, munderover, mtable"
_MAX_SPAN = 50
# A break that merges with the breaks beside it, unlike the line feed of <br>.
_BREAK = "\x1e"


def codec_of(label: str) -> str:
    """Python's name for what a charset's label means to a browser."""
    found = webencodings.lookup(label)
    if found is None or found.name in ("replacement", "x-user-defined"):
        return label
    # The standard reads GBK by its superset.
    return "gb18030" if found.name == "gbk" else str(found.codec_info.name)


def read_html(markup: str) -> Content:
    tree = LexborHTMLParser(markup.encode(errors="replace"))
    page = _Page(_struck_by_style_sheets(tree))
    text = "" if tree.root is None else page.text(tree.root)
    return Content(text, gaps=tuple(dict.fromkeys(page.gaps)), attachments=tuple(page.pictures))


def _struck_by_style_sheets(tree: LexborHTMLParser) -> set[int]:
    struck: set[int] = set()
    for sheet in tree.css("style"):
        for rule in re.sub(r"/\*.*?(?:\*/|$)|<!--", "", sheet.text(), flags=re.DOTALL).split("}"):
            selector, _, declarations = rule.rpartition("{")
            if _STRUCK.search(declarations):
                with suppress(SelectolaxError):  # A browser too passes over what it cannot parse.
                    struck.update(node.mem_id for node in tree.css(selector.rpartition(";")[2]))
    return struck


class _Page:
    def __init__(self, struck: set[int]) -> None:
        self._struck = struck
        self.gaps: list[str] = []
        self.pictures: list[Attachment] = []

    def text(self, root: LexborNode) -> str:
        text = re.sub(f" *{_BREAK}[ {_BREAK}]*", "\n", "".join(self._pieces(root)))
        return re.sub(r"\n{3,}", "\n\n", re.sub(r" *\n(?: (?! ))?", "\n", text)).strip()

    def _pieces(self, root: LexborNode) -> Iterator[str]:
        """Without recursion, since tags that are never closed nest thousands deep."""
        stack: list[tuple[LexborNode | str, bool]] = [(root, False)]
        after_space = False
        while stack:
            node, verbatim = stack.pop()
            if isinstance(node, str):
                yield node
            elif node.is_text_node:
                text = node.text_content or ""
                if not verbatim:
                    text = re.sub(r"\s+", " ", text).removeprefix(" " * after_space)
                after_space = text.endswith(" ") if text else after_space
                yield text
            elif node.is_element_node and self._is_seen(node):
                tag = node.tag or ""
                edge = "\n\n" + _BREAK if tag in _PARAGRAPHS else _BREAK if tag in _LINES else ""
                if (whole := self._as_a_whole(node)) is not None:
                    yield edge + whole.removeprefix(" " * after_space) + edge
                    after_space = whole.endswith(" ") if whole else after_space
                    continue
                # A raised footnote mark must not become the last digit of a number.
                yield edge + {"br": "\n", "li": "- ", "sup": "^"}.get(tag, "")
                inside = reversed(list(node.iter(include_text=True)))
                stack += [(edge, False), *((child, verbatim or tag == "pre") for child in inside)]

    def _is_seen(self, node: LexborNode) -> bool:
        attributes = node.attributes
        style = attributes.get("style") or ""
        hidden = "hidden" in attributes or _HIDDEN.search(style)
        struck = _STRUCK.search(style) or node.mem_id in self._struck
        # Pages often hide their body until a script has run.
        return node.tag in ("html", "body") or not (node.tag in _UNSEEN or hidden or struck)

    def _as_a_whole(self, node: LexborNode) -> str | None:
        """The text of an element that shows something other than the text inside it."""
        match node.tag:
            case "table":
                return self._table(node)
            case "input":
                return _input(node.attributes)
            case "select":
                first = [] if "multiple" in node.attributes else node.css("option")[:1]
                chosen = node.css("option[selected]") or first
                return f" {', '.join(' '.join(option.text().split()) for option in chosen)} "
            case "math":
                source = node.css_first("annotation[encoding='application/x-tex']")
                written = node.attributes.get("alttext") or (source.text() if source else None)
                if written is None and node.css_first(_FORMULA):
                    self.gaps.append("has an equation that was not read")
                    return " [equation] "
                return written
            case "img":
                self._picture(node)
                return ""
            case tag if tag in _FRAMES:
                if _pixels(node) not in (0, 1):
                    self.gaps.append("shows another file in a frame, which is not fetched")
                return ""
        return None

    def _picture(self, node: LexborNode) -> None:
        source = node.attributes.get("src") or ""
        if held := re.fullmatch(r"data:([\w/+.-]+);base64,([\w+/=\s]*)", source, re.ASCII):
            name = f"picture {len(self.pictures) + 1}{guess_extension(held[1]) or ''}"
            with suppress(ValueError):  # Nor can a browser show it.
                self.pictures.append(Attachment(name, b64decode(held[2]), inline=True))
        elif not source.startswith("cid:") and (_pixels(node) or 0) > LOGO_PIXELS:
            self.gaps.append("links to a large picture, which is not fetched")

    def _table(self, table: LexborNode) -> str | None:
        """A merged cell is repeated in each place that it covers. None for a table of layout."""
        sections = self._children(table, "thead", "tbody", "tfoot")
        lines = (row for section in sections for row in self._children(section, "tr"))
        rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in lines]
        widest = max(map(len, rows), default=0)
        nests = len(rows) < 2 and any(cell.css_first("table") for row in rows for cell in row)
        if widest < 2 or nests or table.attributes.get("role") == "presentation":
            return None
        grid: list[dict[int, str]] = [{} for _ in rows]
        for at, cells in enumerate(rows):
            column = 0
            for cell in cells:
                while column in grid[at]:
                    column += 1
                text, across = self.text(cell), _span(cell, "colspan")
                for row in grid[at : at + _span(cell, "rowspan")]:
                    row.update(dict.fromkeys(range(column, column + across), text))
        whole = [[row.get(at, "") for at in range(max(row, default=-1) + 1)] for row in grid]
        # A heading across the table is said once.
        whole = [
            row[:1] if len(cells) == 1 == len(set(row)) else row
            for row, cells in zip(whole, rows, strict=True)
        ]
        return "\n".join([*map(self.text, self._children(table, "caption")), table_text(whole)])

    def _children(self, node: LexborNode, *tags: str) -> list[LexborNode]:
        return [child for child in node.iter() if child.tag in tags and self._is_seen(child)]


def _input(attributes: dict[str, str | None]) -> str:
    kind = (attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return TICKS["checked" in attributes]
    shown = kind not in ("hidden", "password", "submit", "reset", "button", "image", "file")
    return f" {attributes['value']} " if shown and attributes.get("value") else ""


def _number(node: LexborNode, name: str) -> int | None:
    given = (node.attributes.get(name) or "").strip().removesuffix("px")
    return int(given[:9]) if given.isdecimal() else None


def _pixels(node: LexborNode) -> int | None:
    width, height = _number(node, "width"), _number(node, "height")
    return None if width is None or height is None else width * height


def _span(cell: LexborNode, name: str) -> int:
    return min(_number(cell, name) or 1, _MAX_SPAN)
