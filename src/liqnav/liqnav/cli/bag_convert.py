"""liqnav bag convert"""

from argparse import Namespace

from liqnav.bags.convert import convert
from liqnav.bags.footage import Footage
from liqnav.bags.reader import open_bag
from liqnav.cli.result import Result
from liqnav.dataset import Dataset, write_dataset
from liqnav_core.errors import InputError

DEFAULT_COMMANDS = "cmd_vel"


def run(arguments: Namespace) -> Result:
    images, out = 0, arguments.out
    with write_dataset(out) as writer:
        for path in arguments.bags:
            with open_bag(path) as bag:
                try:
                    commands = arguments.commands or DEFAULT_COMMANDS
                    footage = Footage(bag, arguments.camera, arguments.camera_info, commands)
                    scales = footage.scales(arguments.target_size, arguments.velocity_scale)
                    convert(footage, writer, f"{path.resolve().name}:{footage.camera.name}", *scales)
                except InputError as error:
                    raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
            images += len(footage.images)
    episodes = Dataset(out).episodes
    frames = sum(episode.frames for episode in episodes)
    data = {"folder": str(out.absolute()), "episodes": len(episodes), "frames": frames, "images": images}
    return Result(data, f"wrote {frames:,} of {images:,} images to {out}; episodes: {len(episodes)}")
