"""AdamW over one flat vector, with Muon's orthogonal steps for the hidden matrices."""

import torch
from torch import Tensor, nn

from ..model import Params

MOMENTUM = 0.9
SQUARES = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimizer:
    """Makes a network's parameters views of `weights`.

    For networks this small, `torch.optim` takes longer to import than they take to train, and
    its loop over tensors costs as much as their gradients.
    """

    def __init__(self, network: nn.Module, params: Params) -> None:
        self._parameters = list(network.parameters())
        self.weights = torch.cat([p.detach().flatten() for p in self._parameters])
        self._mean, self._squares, self._rates, self._decays = self.weights.new_zeros(
            4, len(self.weights)
        )
        self._matrices: list[tuple[slice, torch.Size]] = []
        self._steps = start = 0
        for name, parameter in network.named_parameters():
            span = slice(start, start := start + parameter.numel())
            parameter.data = self.weights[span].view_as(parameter)
            is_scale = name.endswith("factor")
            is_matrix = name.endswith("weight") and parameter.ndim == 2
            self._rates[span] = params["learning_rate"] * (
                params.get("scale_rate", 1) if is_scale else 1
            )
            if is_matrix or is_scale:
                self._decays[span] = self._rates[span] * params["weight_decay"]
            if is_matrix and params.get("muon") and min(parameter.shape) >= 16:
                self._matrices.append((span, parameter.shape))

    def step(self, loss: Tensor, pace: float) -> None:
        """Descend the loss, at `pace` times the learning rate."""
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        gradient = torch.cat([each.flatten() for each in gradients])
        self._steps += 1
        self._mean.lerp_(gradient, 1 - MOMENTUM)
        self._squares.lerp_(gradient.square(), 1 - SQUARES)
        correction = (1 - SQUARES**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        update = (self._squares + 1e-16).rsqrt_().mul_(self._mean).mul_(correction)
        for span, shape in self._matrices:
            ahead = gradient[span].lerp(self._mean[span], MOMENTUM)
            # Scaled to the size of a typical Adam step, so that one rate serves both.
            update[span] = _orthogonalize(ahead.view(shape)).flatten() * 0.2 * max(shape) ** 0.5
        self.weights.addcmul_(self.weights, self._decays, value=-pace)
        self.weights.addcmul_(update, self._rates, value=-pace)


def _orthogonalize(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
