"""What decides a run's results. Only a command with the same identity resumes the run.

A setting that is unset (None, False or empty) is no part of an identity, so a new option leaves
every earlier run resumable, under the same default name.
"""

import json
from collections.abc import Mapping
from typing import Any

Identity = Mapping[str, Any]

# The first release hashed these into its folders' names even when they were unset.
_ALWAYS_STATED = {"columns", "model_names", "predictions", "row_per", "small_model", "time_limit"}


def stated(identity: Identity) -> dict[str, Any]:
    """The identity as it is stored and hashed: JSON values, without the unset settings."""
    values: dict[str, Any] = json.loads(json.dumps(identity))
    return {key: value for key, value in values.items() if key in _ALWAYS_STATED or _is_set(value)}


def differences(one: Identity, other: Identity) -> list[str]:
    """The settings in which two identities differ."""
    first, second = ({k: v for k, v in stated(x).items() if _is_set(v)} for x in (one, other))
    return sorted(key for key in first | second if first.get(key) != second.get(key))


def _is_set(value: object) -> bool:
    return value is not False and value not in (None, "", [], {})
