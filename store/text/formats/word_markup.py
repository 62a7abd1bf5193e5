"""Rewriting Word's XML so that the library, which knows only part of it, gives what Word shows."""

from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

_UNSEEN = ("vanish", "strike", "dstrike")
_OFF = ("0", "false", "off")
_WRAPPERS = ("fldSimple", "dir", "bdo", "ruby", "rubyBase")
_SAME_AS = {"cr": "br", "ptab": "tab"}
_DRAWINGS = {"chart": "a chart", "chartex": "a chart", "diagram": "a diagram"}
_FORMULAS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "func": "{fName} {e}",
}


def unseen_styles(styles: Element) -> set[str]:
    """The ids of the styles whose text is hidden or struck out."""
    by_id = {_attribute(style, "styleId"): style for style in styles.iter("{*}style")}

    def is_unseen(id: str, depth: int = 0) -> bool:
        if id not in by_id or depth > len(by_id):
            return False
        own = _says_unseen(by_id[id])
        return is_unseen(_value(by_id[id], "basedOn"), depth + 1) if own is None else own

    return set(filter(is_unseen, by_id))


def as_shown(root: Element, unseen: set[str]) -> list[str]:
    """Change a part in place, and return what it shows that cannot be read."""
    space, gaps = f"{{{etree.QName(root).namespace}}}", []
    _take_fallbacks(root)
    deleted = [row for row in root.iter(f"{space}tr") if _find(row, "trPr/del") is not None]
    hidden = [run for run in root.iter(f"{space}r") if _is_unseen(run, unseen)]
    for element in [*deleted, *hidden, *root.iter(*(space + n for n in ("del", "moveFrom", "rt")))]:
        if element.tag == f"{space}r":  # Its marks of a field must stay in pairs.
            element[:] = [part for part in element if _name(part) in ("fldChar", "instrText")]
        elif len(element):
            element.getparent().remove(element)
    for element in list(root.iter(*(space + name for name in (*_WRAPPERS, *_SAME_AS)))):
        element.tag = space + _SAME_AS.get(_name(element), "smartTag")
    for choices in list(root.iter(f"{space}ddList")):
        entries = [_attribute(entry, "val") for entry in choices.iter(f"{space}listEntry")]
        at = int(_value(choices, "result") or _value(choices, "default") or 0)
        run = next(choices.iterancestors(f"{space}r"))
        etree.SubElement(run, f"{space}t").text = "".join(entries[at : at + 1])
    for formula in list(root.iter("{*}oMath")):
        try:
            text = _linear(formula)
        except KeyError:
            text = "[equation]"
            gaps.append("has an equation that was not read")
        formula.tag, formula[:] = f"{space}r", []
        etree.SubElement(formula, f"{space}t").text = text
    for formulas in list(root.iter("{*}oMathPara")):
        formulas.tag = f"{space}smartTag"
    drawn = (data.get("uri", "").rpartition("/")[2] for data in root.iter("{*}graphicData"))
    return gaps + [
        f"has {_DRAWINGS[kind]} that was not read" for kind in drawn if kind in _DRAWINGS
    ]


def _take_fallbacks(root: Element) -> None:
    """Word writes a text box twice, and the library reads the second form."""
    for choice in list(root.iter("{*}Choice")):
        fallback = choice.getparent().find("{*}Fallback")
        if fallback is not None and fallback.find(".//{*}t") is not None:
            choice.getparent().remove(choice)


def _is_unseen(run: Element, unseen: set[str]) -> bool:
    if (own := _says_unseen(run)) is not None:
        return own
    paragraphs = list(run.iterancestors("{*}p"))[:1]
    styles = {_value(run, "rPr/rStyle"), *(_value(each, "pPr/pStyle") for each in paragraphs)}
    return bool(styles & unseen)


def _says_unseen(owner: Element) -> bool | None:
    """None if a run or a style leaves it to the style below."""
    flags = [flag for flag in owner.iterfind("{*}rPr/*") if _name(flag) in _UNSEEN]
    return any(_attribute(flag, "val") not in _OFF for flag in flags) if flags else None


def _linear(formula: Element) -> str:
    """An equation on one line. Raises KeyError for a form that has none here, such as a matrix."""
    return "".join(_terms(formula))


def _terms(formula: Element) -> Iterator[str]:
    for part in formula:
        name = _name(part)
        if name == "r":
            yield "".join(text.text or "" for text in part.iter("{*}t"))
        elif name == "ins":
            yield _linear(part)
        elif name == "d":
            signs = {_name(sign): _attribute(sign, "val") for sign in part.iterfind("{*}dPr/*")}
            inside = signs.get("sepChr", "|").join(map(_linear, part.iterfind("{*}e")))
            yield signs.get("begChr", "(") + inside + signs.get("endChr", ")")
        elif name == "rad":
            own = _arguments(part)
            yield f"{own['e']}^(1/{own['deg']})" if own.get("deg") else f"√{own['e']}"
        elif name == "f":
            yield f"({_FORMULAS[name].format(**_arguments(part))})"
        elif len(part) and not name.endswith("Pr"):
            yield _FORMULAS[name].format(**_arguments(part))


def _arguments(part: Element) -> dict[str, str]:
    texts = {_name(each): _linear(each) for each in part if not _name(each).endswith("Pr")}
    return {name: t if t.isalnum() or not t else f"({t})" for name, t in texts.items()}


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _find(element: Element, path: str) -> Element | None:
    return element.find("/".join(f"{{*}}{name}" for name in path.split("/")))


def _value(element: Element, path: str) -> str:
    return "" if (found := _find(element, path)) is None else _attribute(found, "val")


def _attribute(element: Element, name: str) -> str:
    return str(element.get(f"{{{etree.QName(element).namespace}}}{name}", ""))
