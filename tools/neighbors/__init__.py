"""Finding a row's nearest training rows."""

from typing import Literal

Distance = Literal["manhattan", "euclidean", "cosine"]
