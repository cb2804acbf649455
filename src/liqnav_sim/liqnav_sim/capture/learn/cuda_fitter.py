"""Training on an NVIDIA GPU: the CPU fitter's step, with gsplat and autograd."""

import gsplat
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from liqnav_sim.capture import gaussians as columns
from liqnav_sim.capture.gaussians import Gaussians, Lesson
from liqnav_sim.render.cuda import rasterised, tensor
from liqnav_sim.splats.harmonics import BAND_0


class CudaFitter:
    name = "cuda"

    def load(self, gaussians: Gaussians) -> None:
        self._rows, self._moments, self._tallies = map(tensor, (gaussians.rows, gaussians.moments, gaussians.tallies))

    def unload(self) -> Gaussians:
        return Gaussians(*(part.cpu().numpy() for part in (self._rows, self._moments, self._tallies)))

    def learn(self, lesson: Lesson) -> float:
        view, rows = lesson.view, self._rows.detach().requires_grad_()
        # A fourth channel of zeros changes nothing, and its slope is how much of the picture each Gaussian colours.
        probe = torch.zeros_like(rows[:, :1], requires_grad=True)
        depths = (rows[:, columns.MEAN] - tensor(view.pose.position)) @ tensor(view.pose.rotation[:, :1])
        colours = torch.cat([colours_of(rows, tensor(view.pose.position)), probe, depths], 1)
        *shapes, opacities = shapes_of(rows)
        shapes.append(opacities * tensor(lesson.lots >= 0))
        drawn, cover, details = rasterised(shapes, colours, view.camera, [view.pose], absgrad=True)
        picture = (drawn[0, ..., :3] + (1 - cover[0]) * tensor(lesson.background)).permute(2, 0, 1)
        photo = tensor(view.planes) / tensor(255 * view.gain[:, None, None])
        if view.masked is not None:
            picture, photo = (torch.where(tensor(view.masked) > 0, picture.detach(), each) for each in (picture, photo))
        loss = photo_loss(picture, photo)
        reward = 0 if lesson.guide is None else depth_reward(drawn[0, ..., 4], cover[0, ..., 0], tensor(lesson.guide))
        (loss - reward + drawn[..., 3].sum()).backward()
        assert rows.grad is not None
        assert probe.grad is not None
        shown = probe.grad[:, 0]
        pull = details["means2d"].absgrad[0].norm(dim=1)
        self._tallies += torch.stack([pull, shown, (shown > 0).float()], 1)
        self._descend(rows.grad + tensor(lesson.penalties), tensor(lesson.rates), shown[:, None] > 0)
        return loss.item() / picture.numel()

    def _descend(self, slopes: Tensor, rates: Tensor, shows: Tensor) -> None:
        first, second = self._moments
        first += torch.where(shows, columns.FIRST_DECAY * (slopes - first), 0)
        second += torch.where(shows, columns.SECOND_DECAY * (slopes**2 + columns.LEAST_SECOND_MOMENT - second), 0)
        self._rows -= torch.where(shows, rates * first / second.sqrt(), 0)


def shapes_of(rows: Tensor) -> list[Tensor]:
    scales, opacities = rows[:, columns.LOG_SCALE].exp(), rows[:, columns.LOGIT_OPACITY].sigmoid()
    return [rows[:, columns.MEAN], rows[:, columns.QUATERNION], scales, opacities]


def colours_of(rows: Tensor, eye: Tensor) -> Tensor:
    harmonics = torch.cat([rows[:, columns.COLOUR] / BAND_0, rows[:, columns.REST]], 1).reshape(len(rows), -1, 3)
    degree = round(harmonics.shape[1] ** 0.5) - 1
    return gsplat.spherical_harmonics(degree, rows[:, columns.MEAN] - eye, harmonics).clamp(min=0)


def depth_reward(blended_depths: Tensor, cover: Tensor, guide: Tensor) -> Tensor:
    """gsplat blends before a pixel's guide can be applied, so this judges the Gaussians' mean depth, and not each."""
    weights = guide[0] * cover
    return (columns.DEPTH_REACH * weights - (blended_depths * guide[1] - weights).abs()).relu().sum()


def photo_loss(picture: Tensor, photo: Tensor) -> Tensor:
    """The loss of render/kernel/fit_loss.h, for pictures [3, H, W]."""
    taps = torch.exp(-((torch.arange(11).to(picture) - 5) ** 2) / (2 * 1.5**2))
    taps /= taps.sum()
    planes = torch.stack([picture, photo, picture**2 + photo**2, picture * photo])
    blurred = conv2d(planes.flatten(0, 1)[:, None], taps.view(1, 1, 11, 1), padding=(5, 0))
    x, y, squares, xy = conv2d(blurred, taps.view(1, 1, 1, 11), padding=(0, 5)).view(planes.shape)
    ssim = (2 * x * y + 1e-4) * (2 * (xy - x * y) + 9e-4) / ((x**2 + y**2 + 1e-4) * (squares - x**2 - y**2 + 9e-4))
    return ((1 - columns.SSIM_SHARE) * (picture - photo).abs() + columns.SSIM_SHARE * (1 - ssim)).sum()
