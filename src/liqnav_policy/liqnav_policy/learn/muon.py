"""Muon: momentum whose step has all its singular values near one. It learns filters sooner than Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # an odd polynomial, five rounds of which take (0, 1] to about 0.7..1.2
ROUNDS = 5


class Muon(torch.optim.Optimizer):
    """torch's own takes no convolutions, and is newer than the oldest torch that liqnav supports."""

    def __init__(
        self,
        filters: Iterable[Tensor],
        weight_decay: float,
        precision: torch.dtype = torch.float32,
        rounds: int = ROUNDS,
    ) -> None:
        super().__init__(filters, {"lr": 0.0, "weight_decay": weight_decay})
        self._precision, self._rounds = precision, rounds

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    orthogonalised(ahead.flatten(1).to(self._precision), self._rounds).view(weight.shape),
                    alpha=group["lr"],
                )


def orthogonalised(matrix: Tensor, rounds: int = ROUNDS) -> Tensor:
    if len(matrix) > matrix.shape[1]:  # the same result, from the smaller Gram matrix
        return orthogonalised(matrix.T, rounds).T.contiguous()
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(rounds):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
