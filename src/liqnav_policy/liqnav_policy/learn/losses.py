"""What the two halves of the network are trained to minimise."""

import torch
from torch import Tensor
from torch.nn import functional

from liqnav_core.camera import POLICY_CAMERA
from liqnav_policy.learn.network import CELL_PIXELS, TYPICAL_DISTANCE, Decision, Perception

REGRESSION_WEIGHTS = (8.0, 8.0, 4.0)
# Yaw decides a checkpoint, and sideways speed matters least.
COMMAND_WEIGHTS = (1.0, 0.6, 1.0, 2.0)


def perception_loss(perception: Perception, images: Tensor, offsets: Tensor, turns: Tensor) -> Tensor:
    """Offsets [B, 3] are (forward, left, up) to the target. Turns [B] are ±1, or 0 for a frame without one."""
    sightings = perception(images)
    shown, distance = turns != 0, offsets.norm(dim=1, keepdim=True)
    truth = torch.cat([offsets[:, 1:] / offsets[:, :1], (distance / TYPICAL_DISTANCE).log()], 1)

    # Any cell beside the target's centre, or beside the edge where it leaves the picture, may claim it.
    limits = perception.cell_tangents.amax(1)
    from_centre = (perception.cell_tangents - truth[:, :2].clamp(-limits, limits)[..., None]).norm(dim=1)
    claims = (from_centre < 1.05 * CELL_PIXELS / POLICY_CAMERA.fx) & shown[:, None]
    right_answers = torch.cat([claims, ~shown[:, None]], 1)
    finding = -sightings.logits.log_softmax(1).masked_fill(~right_answers, -torch.inf).logsumexp(1)

    weights = sightings.logits[:, :-1].detach().masked_fill(~claims, -1e4).softmax(1) / 2
    weights = weights + claims / (2 * claims.sum(1, keepdim=True).clamp(min=1))
    errors = (sightings.estimates[:, :3] - truth[..., None]).abs() * torch.tensor(REGRESSION_WEIGHTS)[:, None]
    wrong_colour = functional.softplus(-turns[:, None] * sightings.estimates[:, 3])
    return (finding + shown * (weights * (errors.sum(1) + wrong_colour)).sum(1)).mean()


def decision_loss(
    decision: Decision, features: Tensor, dts: Tensor, labels: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """The loss over a window of [T, B, ...] steps, and the state after it."""
    commands = []
    for step_features, dt in zip(features, dts, strict=True):
        command, state = decision(step_features, dt, state)
        commands.append(command)
    scale = decision.command_limits
    # Near-absolute error picks one side of the approach-or-turn boundary, where squared error would blend the two.
    errors = functional.smooth_l1_loss(torch.stack(commands) / scale, labels / scale, reduction="none", beta=0.06)
    return (errors * torch.tensor(COMMAND_WEIGHTS)).mean(), state
