"""Check the text read from documents against the phrases that a person sees in them.

    python benchmarks/questions/documents.py FOLDER

FOLDER holds the documents and `expected.jsonl`, with a line for each: `file`, `must_contain`,
`must_not_contain`, and `needs_ocr` for a scan. Scans need the extra `ocr`.
"""

import json
import sys
import time
import unicodedata
from pathlib import Path

from tabthink.store.text.documents import read_documents


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def main(folder: Path) -> int:
    lines = (folder / "expected.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    start = time.process_time()
    corpus = read_documents([folder / case["file"] for case in cases], lambda _: None)
    seconds = time.process_time() - start
    texts = {document.id: plain(document.text) for document in corpus.documents}
    right = 0
    for case in cases:
        text, unread = texts.get(case["file"], ""), corpus.unread.get(case["file"])
        faults = [f"lacks {p!r}" for p in case["must_contain"] if plain(p) not in text]
        faults += [f"has {p!r}" for p in case["must_not_contain"] if plain(p) in text]
        faults += [unread] if unread else []
        right += not faults
        print(f"{case['file']:24} {'; '.join(faults) or f'{len(text):,} characters'}")
    print(f"{right} of {len(cases)} right, in {seconds:.1f} CPU seconds")
    return int(right < len(cases))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
