"""The networks that look up training rows: ModernNCA and TabR.

Both train within a batch, each row looking up the others, and keep a bounded sample of encoded
rows to predict with. So neither is quadratic in the table.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..model import Fold, Params
from .batch import TensorBatch
from .design import LEAST_VOTE, SOFTENING, Shape
from .kernels import soft_vote
from .layers import Dropout, Encoder, Scale
from .network import Network


class _Retriever(Network):
    looks_up_rows = True
    keys: Tensor
    labels: Tensor

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        self.encoder = Encoder(shape, params)
        kept = min(shape.rows, params["rows"])
        self.register_buffer("keys", torch.zeros(kept, params["width"]))
        self.register_buffer("labels", torch.zeros(kept, shape.outputs))

    def key(self, batch: TensorBatch) -> Tensor:
        raise NotImplementedError

    def columns(self, y: Tensor) -> Tensor:
        n_classes = self.shape.n_classes
        return functional.one_hot(y, n_classes).float() if n_classes else y[:, None]

    def begin(self, train: TensorBatch, fold: Fold) -> None:
        self._kept = torch.tensor(fold.sample_rows(len(self.keys)), device=self.keys.device)

    def settle(self, train: TensorBatch, y: Tensor) -> None:
        self.keys.copy_(self.key(train.take(self._kept)))
        self.labels.copy_(self.columns(y[self._kept]))


def _factors(queries: Tensor, keys: Tensor, plus: float = 0.0) -> tuple[Tensor, Tensor]:
    """Two matrices whose product is the squared distances, `plus` a constant."""
    return _query_factor(queries, plus), _key_factor(keys)


def _query_factor(queries: Tensor, plus: float) -> Tensor:
    norms = queries.square().sum(1, keepdim=True)
    return torch.cat([-2 * queries, norms + plus, torch.ones_like(norms)], 1)


def _key_factor(keys: Tensor) -> Tensor:
    norms = keys.square().sum(1, keepdim=True)
    return torch.cat([keys, torch.ones_like(norms), norms], 1).T


def _vote(squares: Tensor, labels: Tensor) -> Tensor:
    if squares.device.type != "cpu" or squares.requires_grad:
        return squares.abs().sqrt().neg().softmax(1) @ labels.T
    votes = torch.empty(len(squares), len(labels))
    soft_vote(squares.numpy(), labels.numpy(), votes.numpy())
    return votes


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

    def key(self, batch: TensorBatch) -> Tensor:
        x = self.scale(self.encoder(batch))
        keys: Tensor = 2 * (self.linear(x) + self.block(x))
        return keys

    def loss(self, batch: TensorBatch, y: Tensor) -> Tensor:
        keys = self.key(batch)
        keys = keys - keys.mean(0)
        votes = _LeaveOneOutVote.apply(keys, self.columns(y))  # type: ignore[no-untyped-call]
        return self.criterion(self._outputs_of(votes), y)

    def forward(self, batch: TensorBatch) -> Tensor:
        center, right, labels = self._kept_rows
        left = _query_factor(self.key(batch) - center, SOFTENING)
        # A few rows at a time, so that their distances stay in the processor's cache.
        votes = [_vote(part @ right, labels) for part in left.split(32)]
        return self._outputs_of(torch.cat(votes))

    def settle(self, train: TensorBatch, y: Tensor) -> None:
        vars(self).pop("_kept_rows", None)
        super().settle(train, y)

    def load_state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        vars(self).pop("_kept_rows", None)
        return super().load_state_dict(*arguments, **keywords)

    @cached_property
    def _kept_rows(self) -> tuple[Tensor, Tensor, Tensor]:
        """Their centre, their factor of the distances, and their labels by output."""
        center = self.keys.mean(0)
        return center, _key_factor(self.keys - center), self.labels.T.contiguous()

    def _outputs_of(self, votes: Tensor) -> Tensor:
        return (votes + LEAST_VOTE).log() if self.shape.n_classes else votes


class _LeaveOneOutVote(torch.autograd.Function):
    """Each row's vote among the others. By hand, the gradient takes half as many passes."""

    @staticmethod
    def forward(context: Any, keys: Tensor, labels: Tensor) -> Tensor:
        closeness = torch.mm(*_factors(keys, keys, SOFTENING)).abs_().sqrt_().neg_()
        weights = closeness.fill_diagonal_(-1e4).softmax(1)
        votes = weights @ labels
        context.save_for_backward(keys, labels, votes, weights.div_(closeness))
        return votes

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        keys, labels, votes, slopes = context.saved_tensors
        (gradient,), ones = gradients, torch.ones_like(keys[:, :1])
        centered = torch.cat([gradient, -(gradient * votes).sum(1, keepdim=True)], 1)
        pull = (centered @ torch.cat([labels, ones], 1).T).mul_(slopes)
        return keys * (pull.sum(0) + pull.sum(1))[:, None] - pull @ keys - pull.T @ keys, None


class TabR(_Retriever):
    """Gorishniy et al. (2024): the nearest rows' labels and offsets are added to a row's vector."""

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        width, dropout = params["width"], params["dropout"]
        self.linear = nn.Sequential(Scale(self.encoder.width), nn.Linear(self.encoder.width, width))
        self.to_key = nn.Linear(width, width)
        self.label = nn.Linear(shape.outputs, width)
        self.offset_in = nn.Linear(width, width)
        self.offset_out = nn.Linear(width, width, bias=False)
        self.dropout = Dropout(dropout)
        self.block = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(2 * width, width),
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, shape.outputs))

    def key(self, batch: TensorBatch) -> Tensor:
        keys: Tensor = self.to_key(self.linear(self.encoder(batch)))
        return keys

    def loss(self, batch: TensorBatch, y: Tensor) -> Tensor:
        return self.criterion(self._look_up(batch, None, self.columns(y)), y)

    def forward(self, batch: TensorBatch) -> Tensor:
        return self._look_up(batch, self.keys, self.labels)

    def _look_up(self, batch: TensorBatch, kept: Tensor | None, labels: Tensor) -> Tensor:
        x = self.linear(self.encoder(batch))
        queries = self.to_key(x)
        keys = queries if kept is None else kept
        nearest = _nearest(queries, keys, self.params["context"], skip_self=kept is None)
        offsets = queries[:, None] - functional.embedding(nearest, keys)
        weights = self.dropout((-offsets.square().sum(2)).softmax(1))[:, :, None]
        # Both outer layers are linear, so they can follow the sum instead of meeting every row.
        x = x + self.label((weights * labels[nearest]).sum(1))
        x = x + self.offset_out((weights * functional.silu(self.offset_in(offsets))).sum(1))
        outputs: Tensor = self.head(x + self.block(x))
        return outputs


@torch.no_grad()
def _nearest(queries: Tensor, keys: Tensor, count: int, *, skip_self: bool) -> Tensor:
    """The nearest keys to each query, in no order."""
    count = min(count, len(keys) - skip_self)
    size = max(1, int((len(keys) / count) ** 0.5))
    groups = -(-len(keys) // size)
    padded = functional.pad(keys, (0, 0, 0, groups * size - len(keys)))
    distances = torch.mm(*_factors(queries, padded))
    distances[:, len(keys) :] = torch.inf
    if skip_self:
        distances.fill_diagonal_(torch.inf)
    # `topk` is slow. The nearest keys lie in the groups with the least minima, so search those.
    best = distances.view(-1, size, groups).amin(1).topk(count, largest=False, sorted=False).indices
    members = (best[:, :, None] + groups * torch.arange(size, device=best.device)).flatten(1)
    chosen = distances.gather(1, members).topk(count, largest=False, sorted=False).indices
    return members.gather(1, chosen)
