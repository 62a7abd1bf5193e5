"""The networks of dense layers: MLP, ResNet, RealMLP and TabM."""

import rtdl_revisiting_models as rtdl
import torch
from torch import Tensor, nn

from ..model import Fold, Params
from .batch import TensorBatch
from .design import Shape
from .layers import Dropout, Encoder, Scale
from .network import Network

INITIALIZING_ROWS = 1024


class _Dense(Network):
    """An encoder, then a body."""

    body: nn.Module

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        self.encoder = Encoder(shape, params)

    def forward(self, batch: TensorBatch) -> Tensor:
        outputs: Tensor = self.body(self.encoder(batch))
        return outputs


class MLP(_Dense):
    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        self.body = rtdl.MLP(
            d_in=self.encoder.width,
            d_out=shape.outputs,
            n_blocks=params["blocks"],
            d_block=params["width"],
            dropout=params["dropout"],
        )


class ResNet(_Dense):
    scaling = "clipped"

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        self.body = rtdl.ResNet(
            d_in=self.encoder.width,
            d_out=shape.outputs,
            n_blocks=params["blocks"],
            d_block=params["width"],
            d_hidden_multiplier=2.0,
            dropout1=params["dropout"],
            dropout2=0.0,
        )


class RealMLP(_Dense):
    """Holzmüller et al. (2024): periodic embeddings, a scaling layer, smooth activations."""

    scaling = "clipped"
    body: nn.Sequential

    def __init__(self, shape: Shape, params: Params) -> None:
        super().__init__(shape, params)
        self.body, width = nn.Sequential(Scale(self.encoder.width)), self.encoder.width
        for _ in range(params["blocks"]):
            linear = nn.Linear(width, width := params["width"])
            self.body.extend([linear, nn.SiLU(), Dropout(params["dropout"])])
        self.body.append(nn.Linear(width, shape.outputs))

    @torch.no_grad()
    def begin(self, train: TensorBatch, fold: Fold) -> None:
        """Give each hidden unit a variance of one, and its bend a place among the rows."""
        x = self.encoder(train.take(torch.randperm(train.rows)[:INITIALIZING_ROWS]))
        for layer in list(self.body)[:-1]:
            if isinstance(layer, nn.Linear):
                layer.weight /= (x @ layer.weight.T).std(0).clamp_min(0.01)[:, None]
                anchors = x[torch.randint(len(x), (layer.out_features, 5))].mean(1)
                layer.bias.copy_(-(anchors * layer.weight).sum(1))
            x = layer(x)


class TabM(_Dense):
    """Gorishniy et al. (2025): many MLPs that share most of their weights."""

    def __init__(self, shape: Shape, params: Params) -> None:
        import tabm

        super().__init__(shape, params)
        members = params["members"]
        self.body = nn.Sequential(
            tabm.EnsembleView(k=members),
            tabm.make_tabm_backbone(
                d_in=self.encoder.width,
                n_blocks=params["blocks"],
                d_block=params["width"],
                dropout=params["dropout"],
                k=members,
                arch_type="tabm-mini",
                start_scaling_init="normal",
                start_scaling_init_chunks=self.encoder.chunks,
            ),
            tabm.LinearEnsemble(params["width"], shape.outputs, k=members),
        )
