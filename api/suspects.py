"""`tabthink suspects`: the training rows whose labels are probably wrong."""

from pathlib import Path
from typing import Any

from ..graph.fit.model import load_model
from ..graph.fit.suspects import find_suspects
from ..store.base.events import Listener, Notice
from ..store.base.wording import counted
from ..store.model_folder import check_outside_model
from ..store.tables.writing import check_table_output, write_table

SHOWN = 10


def suspects(model: Path, out: Path, listener: Listener, escape: bool = True) -> dict[str, Any]:
    """Write them to `out`, and return what `suspects --json` prints."""
    check_table_output(out, [model])
    check_outside_model(out, model)
    fitted = load_model(model)
    found, judged = find_suspects(fitted), len(fitted.training.held)
    if unjudged := len(fitted.training.about) - judged:
        listener(Notice(f"{counted(unjudged, 'row')} had no held-out prediction to be judged by."))
    write_table(out, found, escape=escape, listener=listener)
    first = found.head(SHOWN).to_dicts()
    return {"out": str(out), "judged": judged, "suspects": len(found), "most_doubtful": first}
