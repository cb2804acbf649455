"""What light, a camera and things in the way may do to a scan's pictures."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

LIGHT_GRID, DAPPLE_GRID, BLOTS = (3, 4), (11, 17), 3
BLOT_SHARE = 0.35  # of those that might be there


class Looks(NamedTuple):
    """A row for each picture."""

    mixing: Tensor  # [B, 3, 3] of the channels
    haze: Tensor  # [B, 3, 1, 1]
    light: Tensor  # [B, 3, *LIGHT_GRID] logarithms of gains
    dapple: Tensor  # [B, 1, *DAPPLE_GRID], the same for far things: clouds, and shade that distance makes small
    blur: Tensor  # [B, 1, 1, 1]; below 0 it sharpens
    noise: Tensor  # [B, 1, 1, 1]
    blots: Tensor  # [B, BLOTS, 7]: a centre, the inverse of a shape, and how square it is
    paints: Tensor  # [B, BLOTS, 4]: a colour, and how much of another picture shows in it

    @classmethod
    def drawn(cls, count: int, strength: float, generator: torch.Generator) -> "Looks":
        def normal(*shape: int) -> Tensor:
            return torch.randn(count, *shape, generator=generator)

        def uniform(*shape: int) -> Tensor:
            return torch.rand(count, *shape, generator=generator)

        level = strength * (1.25 * uniform(1, 1)).clamp(max=1)
        gains = torch.exp(level * (0.25 * normal(1, 1) + 0.1 * normal(3, 1)))
        saturation = torch.exp(0.25 * level * normal(1, 1))
        mixing = gains * (saturation * torch.eye(3) + (1 - saturation) / 3 + 0.03 * level * normal(3, 3))
        scale = level[..., None]
        light = scale * (0.22 * normal(1, *LIGHT_GRID) + 0.05 * normal(3, *LIGHT_GRID))
        sizes = 0.28 * uniform(BLOTS, 1) ** 0.7 * torch.exp(0.45 * normal(BLOTS, 2)) * torch.tensor([0.8, 1.25]) + 0.02
        is_there = uniform(BLOTS, 1) < BLOT_SHARE * level.clamp(max=2)
        centres = torch.where(is_there, uniform(BLOTS, 2), 100.0)
        shear = normal(BLOTS, 2) * (uniform(BLOTS, 1) < 0.5) * 0.4 / sizes
        blots = torch.cat([centres, 1 / sizes, shear, uniform(BLOTS, 1).round()], 2)
        paints = torch.cat([uniform(BLOTS, 1) * (0.5 + 0.7 * uniform(BLOTS, 3)), uniform(BLOTS, 1).round()], 2)
        blur = scale * (1.3 * uniform(1, 1, 1) - 0.3)
        haze, noise = 0.04 * scale * normal(1, 1, 1), 0.02 * scale * uniform(1, 1, 1)
        return cls(mixing, haze, light, 0.33 * scale * normal(1, *DAPPLE_GRID), blur, noise, blots, paints)

    def renewed(self, rows: Tensor, fresh: "Looks") -> "Looks":
        return Looks(
            *(
                torch.where(rows.view(-1, *[1] * (old.dim() - 1)), new, old)
                for old, new in zip(self, fresh, strict=True)
            )
        )


def restyled(pictures: Tensor, looks: Looks, generator: torch.Generator) -> Tensor:
    """From uint8 [B, H, W, 4], whose last channel is how far each pixel is, to [B, 3, H, W] in 0..1."""
    count, height, width, _ = pictures.shape
    images, farness = (part.contiguous().float() for part in pictures.permute(0, 3, 1, 2).split([3, 1], 1))
    x, y = (torch.arange(width) + 0.5) / width, (torch.arange(height)[:, None] + 0.5) / height
    for number in range(BLOTS):
        rows = (looks.blots[:, number, 0] < 2).nonzero()[:, 0]
        cx, cy, per_width, per_height, lean, slope, squareness = looks.blots[rows, number, :, None, None].unbind(1)
        u, v = ((x - cx) * per_width + (y - cy) * lean).square(), ((y - cy) * per_height + (x - cx) * slope).square()
        inside = torch.lerp(u + v, torch.maximum(u, v), squareness) < 1
        colour, share = looks.paints[rows, number, :, None, None].split([3, 1], 1)
        other = images[(rows + 1 + number) % count].flip(2)
        images[rows] = torch.where(
            inside[:, None], colour * torch.lerp(torch.tensor(255.0), 1.5 * other, share), images[rows]
        )
    images = torch.bmm(looks.mixing / 255, images.flatten(2)).view_as(images)
    images *= _stretched(looks.dapple / 255, height, width).mul_(farness).exp_()
    images = torch.addcmul(looks.haze, images, _stretched(looks.light.exp(), height, width)).clamp_(0, 1)
    images = images.lerp_(_blurring(height) @ (images @ _blurring(width)), looks.blur)
    grain = torch.randn(images.shape[1:], generator=generator)
    return images.addcmul_(looks.noise, grain).contiguous(memory_format=torch.channels_last)


def _stretched(grids: Tensor, height: int, width: int) -> Tensor:
    return _stretching(grids.shape[2], height) @ grids @ _stretching(grids.shape[3], width).T


def _stretching(cells: int, size: int) -> Tensor:
    """[size, cells]. On pictures this small, matrices are quicker than torch's own resampling and convolving."""
    return functional.interpolate(torch.eye(cells)[None], size, mode="linear", align_corners=True)[0].T


def _blurring(size: int) -> Tensor:
    weights = torch.exp(-((torch.arange(size)[:, None] - torch.arange(size)) ** 2) / 1.0).where(
        (torch.arange(size)[:, None] - torch.arange(size)).abs() <= 2, 0
    )
    return weights / weights.sum(1, keepdim=True)
