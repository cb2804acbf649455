"""Lets one function serve NumPy's arrays and JAX's, which it can then compile and differentiate."""

from typing import Any

import numpy as np


def namespace(array: Any) -> Any:
    return np if isinstance(array, np.ndarray) else array.__array_namespace__()
