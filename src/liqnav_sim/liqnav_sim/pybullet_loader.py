"""PyBullet, for the physics and for its camera."""

import functools
import os
from typing import Any


@functools.cache
def load_pybullet() -> Any:
    """Import PyBullet without the build banner that its C code prints."""
    standard_error = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        import pybullet
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    return pybullet
