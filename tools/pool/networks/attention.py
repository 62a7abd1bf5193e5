"""The networks that attend over a row's features: FT-Transformer and AutoInt."""

import rtdl_revisiting_models as rtdl
import torch
from torch import Tensor, nn

from ..model import Params
from .batch import TensorBatch
from .design import Shape
from .layers import Dropout, Encoder
from .network import Network


class Tokens(nn.Module):
    """A vector for each input. Attention is quadratic in them, so too many are mixed into fewer."""

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__()
        self.encoder = Encoder(shape, params)
        self.count = min(self.encoder.width, params["tokens"])
        self.embed: nn.Module = rtdl.LinearEmbeddings(self.count, params["width"])
        if self.count < self.encoder.width:
            mix = nn.Linear(self.encoder.width, self.count * params["width"])
            self.embed = nn.Sequential(mix, nn.Unflatten(1, (self.count, params["width"])))

    def forward(self, batch: TensorBatch) -> Tensor:
        tokens: Tensor = self.embed(self.encoder(batch))
        return tokens


class FTTransformer(Network):
    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        width = params["width"]
        self.tokens = Tokens(shape, params)
        self.summary = nn.Parameter((2 * torch.rand(1, 1, width) - 1) / width**0.5)
        self.backbone = rtdl.FTTransformerBackbone(
            d_out=shape.outputs,
            n_blocks=params["blocks"],
            d_block=width,
            attention_n_heads=params["heads"],
            attention_dropout=params["dropout"],
            ffn_d_hidden_multiplier=4 / 3,
            ffn_dropout=params["dropout"],
            residual_dropout=0.0,
        )

    def forward(self, batch: TensorBatch) -> Tensor:
        tokens = torch.cat([self.summary.expand(batch.rows, 1, -1), self.tokens(batch)], dim=1)
        outputs: Tensor = self.backbone(tokens)
        return outputs


class AutoInt(Network):
    """Song et al. (2019): self-attention with residuals, then one linear layer over all tokens."""

    scaling = "clipped"

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        width = params["width"]
        self.tokens = Tokens(shape, params)
        self.layers = nn.ModuleList(nn.Linear(width, 4 * width) for _ in range(params["blocks"]))
        self.dropout = Dropout(params["dropout"])
        self.head = nn.Linear(self.tokens.count * width, shape.outputs)

    def forward(self, batch: TensorBatch) -> Tensor:
        x = self.tokens(batch)
        for layer in self.layers:
            by_head = layer(x).unflatten(2, (4, self.params["heads"], -1)).permute(2, 0, 3, 1, 4)
            query, key, value, residual = by_head.unbind()
            attended = (query @ key.mT * key.shape[-1] ** -0.5).softmax(-1) @ value
            x = self.dropout((attended + residual).relu().transpose(1, 2).flatten(2))
        outputs: Tensor = self.head(x.flatten(1))
        return outputs
