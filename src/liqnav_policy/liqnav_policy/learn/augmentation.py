"""The liquid-network paper's changes of colour."""

import cv2
import numpy as np
import torch
from torch import Tensor

from liqnav_core.geometry import Pixels

BRIGHTNESS, CONTRAST, SATURATION = 0.4, 0.4, 0.4


def augmented(images: Tensor) -> Tensor:
    """Windows [T, B, 3, H, W] in 0..1, each with its own brightness, contrast and saturation."""
    draws = 2 * torch.rand(3, images.shape[1], 1, 1, 1, device=images.device) - 1
    mean = images.mean((3, 4), keepdim=True)
    images = (images - mean) * (1 + CONTRAST * draws[0]) + (mean + BRIGHTNESS * draws[1])
    value = images.amax(2, keepdim=True)  # scaling about it changes HSV's saturation alone
    return torch.lerp(value, images, 1 + SATURATION * draws[2]).clamp(0, 1)


def recoloured(windows: Pixels) -> Pixels:
    """Nearly the same for uint8 [T, B, H, W, 3], in one pass: contrast is about mid-grey, and saturation about grey."""
    changed, draws = np.empty_like(windows), 2 * torch.rand(windows.shape[1], 3).numpy() - 1
    for column, (contrast, brightness, saturation) in enumerate(draws * (CONTRAST, BRIGHTNESS, SATURATION)):
        mixing = (1 + contrast) * ((1 + saturation) * np.eye(3) - saturation / 3)
        matrix = np.column_stack([mixing, np.full(3, 255 * (brightness - contrast / 2))])
        for frame, out in zip(windows[:, column], changed[:, column], strict=True):
            cv2.transform(frame, matrix, out)
    return changed


def augmented_pictures(pictures: Pixels) -> Pixels:
    """The same for independent pictures [B, H, W, 3]."""
    images = augmented(torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous()[None] / 255)[0]
    return (255 * images).byte().permute(0, 2, 3, 1).contiguous().numpy()
