"""The world and the policy that a worker's jobs share, so that it loads each only once."""

import functools
from pathlib import Path

from liqnav_policy.policy_file import Policy
from liqnav_sim.scenes.scene import Scene, load_scene, scene_file_at
from liqnav_sim.settings import SimSettings
from liqnav_sim.world import World

Stamp = tuple[int, int] | None


def shared_world(settings: SimSettings) -> World:
    return _world(settings, _stamp(scene_file_at(settings.scene) or Path(settings.scene)))


def shared_policy(path: Path) -> Policy:
    return _policy(path, _stamp(path))


def can_fork(settings: SimSettings) -> bool:
    """Loads the world, which also refuses bad settings before any worker starts. Threads do not survive a fork."""
    return shared_world(settings).renderer.name != "cuda" and settings.threads == 1


def _stamp(path: Path) -> Stamp:
    """So that a file that has been replaced is loaded again."""
    path = path.expanduser()
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None


@functools.lru_cache(1)
def _scene(name: str, up: str, stamp: Stamp) -> Scene:
    return load_scene(name, up)


@functools.lru_cache(1)
def _world(settings: SimSettings, stamp: Stamp) -> World:
    return World(settings, _scene(settings.scene, settings.up, stamp))


@functools.lru_cache(1)
def _policy(path: Path, stamp: Stamp) -> Policy:
    return Policy(path)
