"""Small PDF and Word files, written by hand."""

import zipfile

from support.reading import Heard, saved
from tabthink.store.text.documents import read_documents

PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
LOCK = f"/Encrypt <</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>> /ID[<00><00>]"


def at(x, y, text):
    return f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n"


def pdf(*pages, name="a.pdf", trailer="", extra=""):
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>" + extra
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for n, page in enumerate(pages):
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {4 + 2 * n} 0 R>>",
            f"<</Length {len(page)}>>stream\n{page}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return saved(f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R {trailer}>>\n%%EOF", name)


def docx(body, **parts):
    home = "http://schemas.openxmlformats.org"
    space = f'xmlns:w="{home}/wordprocessingml/2006/main" xmlns:m="{home}/officeDocument/2006/math"'
    with zipfile.ZipFile("a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {space}>{xml}</w:{name}>")
    return "a.docx"


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def text_of(path, heard=None):
    return read_documents(path, Heard() if heard is None else heard).documents[0].text
