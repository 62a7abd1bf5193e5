"""An estimator as a pickle keeps it: plain values, which name none of our classes."""

from dataclasses import asdict
from typing import Any

from ..agents.llm.settings import LLM
from ..graph.fit.model import model_from, stored_form
from ..store.files.manifest import Format
from ..store.model_folder import pack, unpack

State = dict[str, Any]
_PLACE = "The pickle"


def _plain(attributes: State) -> State:
    state = dict(attributes)
    if isinstance(llm := state.get("llm"), LLM):
        state |= {"llm": None, "llm_settings": asdict(llm)}
    if "model_" in state:
        state["own_estimators"] = {}
        state["model_folder"] = pack(stored_form(state.pop("model_"), state["own_estimators"]))
    return state


def _replace_objects(attributes: State) -> State:
    """Format 1 was the attributes themselves, whose classes `old_names.py` helps to find."""
    state = _plain(attributes)
    if "model_" in attributes:
        # Its model is of the folder format of its day, and takes the same migrations.
        quick = "first_stage" in attributes["model_"].card.model_fields_set
        state["model_folder"]["format"] = 2 if quick else 1
    return state


FORMAT = Format("estimator", _replace_objects)


def pickled_state(attributes: State) -> State:
    return _plain(attributes) | {"format": FORMAT.number}


def unpickled_attributes(state: State) -> State:
    state = dict(state)
    state = FORMAT.migrated(state, state.pop("format", 1), _PLACE)
    if "llm_settings" in state:
        state["llm"] = LLM(**state.pop("llm_settings"))
    if "model_folder" in state:
        stored = unpack(state.pop("model_folder"), _PLACE)
        state["model_"] = model_from(stored, _PLACE, state.pop("own_estimators"))
    return state
