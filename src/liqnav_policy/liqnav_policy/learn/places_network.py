"""The places policy: an encoder that tells where a picture was taken, a table of ways, and a memory that flies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from liqnav_core.camera import Camera
from liqnav_policy.learn.goto_network import DT_SCALE, FEATURES, LONGEST_DT, MEMORIES, UNITS

WIDTH, HEIGHT, POOL = 128, 72, 2
CHANNELS, DENSE, HEADINGS = (24, 56, 96, 72), 384, 24
NEARBY, NEAR_HEADING = 2.2, math.cos(math.radians(38))  # cells, and an angle, around the likeliest
WAY_UNIT = 0.02  # m, for the table's offsets
LANES = 4  # side by side ahead, in which it looks for things that the scan lacks
CUES, SIGHTING = 30 + LANES, 8 + LANES
SPEED_MARGIN, CLIMB_RATE, YAW_RATE = 1.2, 0.6, 1.5


def camera_of(fov: float) -> Camera:
    return Camera.from_fov(WIDTH, HEIGHT, fov)


class Chart(NamedTuple):
    """A building, as the policy holds it."""

    cells: Tensor  # [C, 2] centres of the squares that the encoder tells apart
    cell: float  # their side
    origin: Tensor  # [3], the first node of a lattice
    spacing: float
    nodes: Tensor  # [X, Y, Z] the row of `ways` for the open node nearest to each
    points: Tensor  # [K, 3] of the open nodes
    ways: Tensor  # [K, P, 8] int8, for each place: a near and a far point on the way, its length and its room
    places: Tensor  # [P, 3]


class Belief(NamedTuple):
    cells: Tensor  # [B, C + 1] logits; the last is "not this building"
    headings: Tensor  # [B, HEADINGS] logits
    height: Tensor  # [B]
    lanes: Tensor  # [B, LANES] logits of being blocked


class PoseEncoder(nn.Module):
    def __init__(self, cells: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in zip((3, *CHANNELS), CHANNELS, strict=False):
            convolution = nn.Conv2d(inputs, outputs, 3, 2, 1, bias=inputs == 3)
            # On the first, largest map, normalising would take a tenth of the training time.
            layers += [convolution, nn.Identity() if inputs == 3 else nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.convolutions = nn.Sequential(*layers)
        width = CHANNELS[-1] * math.ceil(WIDTH / POOL / 16) * math.ceil(HEIGHT / POOL / 16)
        self.first = nn.Sequential(nn.Linear(width, DENSE, bias=False), nn.BatchNorm1d(DENSE), nn.ReLU())
        self.second = nn.Sequential(nn.Linear(DENSE, DENSE, bias=False), nn.BatchNorm1d(DENSE), nn.ReLU())
        self.readout = nn.Linear(DENSE, cells + 1 + HEADINGS + 1 + LANES)

    def forward(self, images: Tensor) -> Belief:
        """Images are [B, 3, H, W] in 0..1, pooled. Their own brightness and contrast say nothing of the place."""
        images = images - images.mean((2, 3), keepdim=True)
        images = images * torch.rsqrt((images * images).mean((1, 2, 3), keepdim=True) + 1e-3)
        hidden = self.first(self.convolutions(images).permute(0, 2, 3, 1).flatten(1))
        outputs = self.readout(hidden + self.second(hidden)).float()
        headings, height, lanes = outputs[:, -HEADINGS - 1 - LANES :].split([HEADINGS, 1, LANES], 1)
        return Belief(outputs[:, : -HEADINGS - 1 - LANES], headings, height[:, 0], lanes)


class PlacesPolicy(nn.Module):
    """Its state is its memory, its last command, and what it made of the last picture."""

    state_size = UNITS + 4 + SIGHTING
    cells: Tensor
    origin: Tensor
    nodes: Tensor
    points: Tensor
    ways: Tensor
    places: Tensor
    headings: Tensor

    def __init__(self, chart: Chart, head: str, speed: float) -> None:
        super().__init__()
        self._cell, self._spacing, self._remembers, self.sees = chart.cell, chart.spacing, float(head != "none"), 1.0
        for name in ("cells", "origin", "nodes", "points", "ways", "places"):
            self.register_buffer(name, getattr(chart, name), persistent=False)
        angles = torch.arange(HEADINGS) * math.tau / HEADINGS
        self.register_buffer("headings", torch.stack([angles.cos(), angles.sin()], 1), persistent=False)
        self.encoder = PoseEncoder(len(chart.cells))
        self.head = nn.ModuleDict(
            {
                "cues": nn.Sequential(nn.Linear(CUES, 96), nn.ReLU(), nn.Linear(96, FEATURES), nn.ReLU()),
                "memory": MEMORIES[head](),
                "readout": nn.Linear(UNITS, 6),
            }
        )
        self.limits = {
            "max_horizontal_speed": round(SPEED_MARGIN * speed, 2),
            "max_vertical_speed": CLIMB_RATE,
            "max_yaw_rate": YAW_RATE,
        }

    def height(self, belief: Belief) -> Tensor:
        return belief.height[:, None] + self.origin[2] + self._spacing * self.nodes.shape[2] / 2

    def sighting(self, belief: Belief) -> Tensor:
        """[B, SIGHTING]: a position, a heading's cosine and sine, how sure of each, that it is elsewhere, and lanes."""
        shares = belief.cells.softmax(1)
        inside, elsewhere = shares[:, :-1], shares[:, -1:]
        apart = self.cells - self.cells[inside.argmax(1)][:, None]
        near = inside * ((apart * apart).sum(2) < (NEARBY * self._cell) ** 2)
        sure = near.sum(1, keepdim=True)
        turns = belief.headings.softmax(1)
        turns = turns * (self.headings[turns.argmax(1)] @ self.headings.T > NEAR_HEADING)
        position, heading = (near + 1e-12) @ self.cells / (sure + 1e-12 * len(self.cells)), _unit(turns @ self.headings)
        sureness = sure, turns.sum(1, keepdim=True), elsewhere
        return torch.cat([position, self.height(belief), heading, *sureness, belief.lanes.sigmoid()], 1)

    def cues(self, seen: Tensor, place: Tensor, before: Tensor, last_command: Tensor, dt: Tensor) -> Tensor:
        """[B, CUES]: the way on from a sighting, in the heading frame, and how that fits the one `before`."""
        position, heading, sureness, lanes = seen.split([3, 2, 3, LANES], 1)
        sizes = torch.tensor(self.nodes.shape)
        x, y, z = torch.minimum(
            ((position - self.origin) / self._spacing).round().long().clamp(min=0), sizes - 1
        ).unbind(1)
        row = self.nodes.flatten()[(x * sizes[1] + y) * sizes[2] + z].long()
        place = place.clamp(0, len(self.places) - 1)
        way = self.ways.flatten(0, 1)[row * len(self.places) + place].float()
        to_node = self.points[row] - position
        near, far = (_turned(to_node + WAY_UNIT * way[:, start : start + 3], heading) for start in (0, 3))
        straight, length = _turned(self.places[place] - position, heading), (way[:, 6:7] / 16) ** 2
        straight = straight * (length < 2.5) / straight.norm(dim=1, keepdim=True).clamp(min=1)
        bearing = _unit(near[:, :2])
        side = torch.where(bearing[:, :1] > 0, bearing[:, 1:], torch.sign(bearing[:, 1:]))
        trust = sureness[:, :1] * sureness[:, 1:2]
        guidance = [near, bearing, side, _unit(far[:, :2]), 2 * straight, torch.exp(-length), torch.exp(-length / 4)]
        guidance.append(2 * WAY_UNIT * way[:, 7:])

        remembered = self._remembers * (dt > 0)
        moved = _turned(position - before[:, :3], heading)
        turned = _turned(torch.cat([heading, dt], 1), before[:, 3:5])[:, :2]
        fit = [
            torch.tanh(2 * moved),
            torch.tanh(moved.norm(dim=1, keepdim=True)),
            1 - turned[:, :1],
            torch.tanh(3 * (turned[:, 1:] - last_command[:, 3:] * dt)),
            last_command,
        ]
        doubts = [2 * sureness - 1, trust, torch.tanh(to_node.norm(dim=1, keepdim=True)), -torch.log(trust + 0.01) / 2]
        return torch.cat([trust.sqrt() * torch.cat(guidance, 1), *doubts, 2 * lanes, remembered * torch.cat(fit, 1)], 1)

    def over(self, cues: Tensor, dts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Commands before their limits, then the logits of arrived and lost, [T, B, 6]. A δt of 0 clears the memory."""
        memory, states = self.head["memory"], []
        sensed = memory.get_submodule("sensory")(self.head["cues"](cues))
        for now, span, goes_on in zip(sensed, DT_SCALE * dts.clamp(0, LONGEST_DT), (dts > 0).float(), strict=True):
            states.append(state := memory(now, span, state * goes_on))
        return self.head["readout"](torch.stack(states)) * torch.tensor([1, 1, 1, 2, 6, 6]), state

    def limited(self, commands: Tensor) -> Tensor:
        level, climb, turn = commands.split([2, 1, 1], -1)
        excess = (level.norm(dim=-1, keepdim=True) / self.limits["max_horizontal_speed"]).clamp(min=1)
        return torch.cat([level / excess, climb.clamp(-CLIMB_RATE, CLIMB_RATE), turn.clamp(-YAW_RATE, YAW_RATE)], -1)

    def forward(self, image: Tensor, place: Tensor, dt: Tensor, state: Tensor) -> Sequence[Tensor]:
        # TensorRT takes a uint8 input only if it goes straight into a Cast.
        pooled = nn.functional.avg_pool2d(image.float().permute(0, 3, 1, 2), POOL) / 255
        seen, (memory, last, before) = (
            self.sighting(self.encoder(pooled * self.sees)),
            state.split([UNITS, 4, SIGHTING], 1),
        )
        outputs, memory = self.over(self.cues(seen, place, before, last, dt)[None], dt[None], memory)
        command, (arrived, lost) = self.limited(outputs[0, :, :4]), outputs[0, :, 4:].sigmoid().split(1, 1)
        return command, torch.cat([memory, command, seen], 1), arrived, lost


def _unit(vectors: Tensor) -> Tensor:
    return vectors / (vectors.norm(dim=1, keepdim=True) + 1e-3)


def _turned(vectors: Tensor, heading: Tensor) -> Tensor:
    """From the world's axes to the heading frame's."""
    (x, y, z), (cos, sin) = vectors.split(1, 1), heading.split(1, 1)
    return torch.cat([cos * x + sin * y, cos * y - sin * x, z], 1)
