"""The networks that look up training rows: ModernNCA and TabR.

Both train within a batch, each row looking up the others, and keep a bounded sample of encoded
rows to predict with. So neither is quadratic in the table.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..model import Params
from .batch import Batch, Shape
from .layers import Dropout, Encoder, Scale
from .network import Network


class _Retriever(Network):
    keys: Tensor
    labels: Tensor

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        self.encoder = Encoder(shape, params)
        kept = min(shape.rows, params["rows"])
        self.register_buffer("keys", torch.zeros(kept, params["width"]))
        self.register_buffer("labels", torch.zeros(kept, shape.outputs))

    def key(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def columns(self, y: Tensor) -> Tensor:
        n_classes = self.shape.n_classes
        return functional.one_hot(y, n_classes).float() if n_classes else y[:, None]

    def begin(self, train: Batch, y: Tensor) -> None:
        self._kept = torch.randperm(train.rows)[: len(self.keys)].to(y.device)

    def settle(self, train: Batch, y: Tensor) -> None:
        self.keys.copy_(self.key(train.take(self._kept)))
        self.labels.copy_(self.columns(y[self._kept]))


def _squared_distances(queries: Tensor, keys: Tensor, plus: float = 0.0) -> Tensor:
    # With the norms as two more columns, the product is the only pass over the large result.
    def norms(x: Tensor) -> Tensor:
        return x.square().sum(1, keepdim=True)

    left = torch.cat([-2 * queries, norms(queries) + plus, torch.ones_like(queries[:, :1])], 1)
    return left @ torch.cat([keys, torch.ones_like(keys[:, :1]), norms(keys)], 1).T


class ModernNCA(_Retriever):
    """Ye et al. (2025): a soft nearest-neighbour vote in a learned space."""

    scaling = "clipped"

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        width, hidden = params["width"], params["hidden"]
        self.scale = Scale(self.encoder.width)
        self.linear = nn.Linear(self.encoder.width, width)
        self.block = nn.Sequential(
            nn.Linear(self.encoder.width, hidden),
            nn.SiLU(),
            Dropout(params["dropout"]),
            nn.Linear(hidden, width),
        )

    def key(self, batch: Batch) -> Tensor:
        x = self.scale(self.encoder(batch))
        keys: Tensor = self.params["sharpness"] * (self.linear(x) + self.block(x))
        return keys

    def loss(self, batch: Batch, y: Tensor) -> Tensor:
        keys = self.key(batch)
        distances = _distances(keys - keys.mean(0), keys - keys.mean(0))
        away = torch.zeros_like(distances).fill_diagonal_(-1e4)
        return self.criterion(self._vote(away - distances, self.columns(y)), y)

    def forward(self, batch: Batch) -> Tensor:
        center, queries = self.keys.mean(0), self.key(batch)
        keys = self.keys - center
        parts = [self._vote(-_distances(q - center, keys), self.labels) for q in queries.split(128)]
        return torch.cat(parts)

    def _vote(self, closeness: Tensor, labels: Tensor) -> Tensor:
        votes = closeness.softmax(1) @ labels
        return (votes + 1e-4).log() if self.shape.n_classes else votes


def _distances(queries: Tensor, keys: Tensor) -> Tensor:
    # Near zero a square root would magnify rounding, and tie a prediction to its batch.
    return _squared_distances(queries, keys, plus=0.1).abs().sqrt()


class TabR(_Retriever):
    """Gorishniy et al. (2024): the nearest rows' labels and offsets are added to a row's vector."""

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        width, dropout = params["width"], params["dropout"]
        self.linear = nn.Linear(self.encoder.width, width)
        self.to_key = nn.Linear(width, width)
        self.label = nn.Linear(shape.outputs, width)
        self.offset_in = nn.Linear(width, 2 * width)
        self.offset_out = nn.Linear(2 * width, width, bias=False)
        self.dropout = Dropout(dropout)
        self.block = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(2 * width, width),
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, shape.outputs))

    def key(self, batch: Batch) -> Tensor:
        keys: Tensor = self.to_key(self.linear(self.encoder(batch)))
        return keys

    def loss(self, batch: Batch, y: Tensor) -> Tensor:
        return self.criterion(self._look_up(batch, None, self.columns(y)), y)

    def forward(self, batch: Batch) -> Tensor:
        return self._look_up(batch, self.keys, self.labels)

    def _look_up(self, batch: Batch, kept: Tensor | None, labels: Tensor) -> Tensor:
        x = self.linear(self.encoder(batch))
        queries = self.to_key(x)
        keys = queries if kept is None else kept
        with torch.no_grad():
            distances = _squared_distances(queries, keys)
            if kept is None:
                distances.fill_diagonal_(torch.inf)
            count = min(self.params["context"], len(keys) - (kept is None))
            nearest = distances.topk(count, largest=False).indices
        offsets = queries[:, None] - functional.embedding(nearest, keys)
        weights = self.dropout((-offsets.square().sum(2)).softmax(1))[:, None]
        # Both outer layers are linear, so they can follow the sum instead of meeting every row.
        x = x + self.label((weights @ labels[nearest])[:, 0])
        x = x + self.offset_out((weights @ self.offset_in(offsets).relu())[:, 0])
        outputs: Tensor = self.head(x + self.block(x))
        return outputs
