"""The colours of HDR and wide-gamut video, which phones record by default."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ImageFilter
from pymediainfo import MediaInfo

from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats

WIDE_PRIMARIES = ("BT.2020", "Display P3", "DCI P3")
CHECKED_OPENCV = ("4.13.", "4.14.")  # earlier ones ignore the gamut, and later ones may not swap the matrices
BT_601, BT_709, BT_2020 = (0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (0.2627, 0.678, 0.0593)  # luma's weights
WIDE_FROM_SRGB = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])  # BT.2087
GAMMA, HLG_GAMMA = 2.4, 1.2
LEVELS = 65


def colour_correction(video: Path) -> ImageFilter.Color3DLUT | None:
    """From what OpenCV decodes to what ffmpeg's zscale filter makes of the video, with white at 203 nits."""
    with video.open("rb") as stream:
        track = next(iter(MediaInfo.parse(stream).video_tracks), None)
    if track is None or track.color_primaries not in WIDE_PRIMARIES:
        return None
    if not cv2.__version__.startswith(CHECKED_OPENCV):
        raise InputError(
            f"{video}: has {track.color_primaries} colours, which need OpenCV 4.13 or 4.14, and this is "
            f'{cv2.__version__}. Run `pip install "opencv-python-headless==4.14.*"`, or film with HDR off'
        )
    colours = np.indices((LEVELS,) * 3)[::-1].reshape(3, -1).T / (LEVELS - 1)
    # After it maps the gamut, OpenCV's swscale encodes by BT.601's matrix and decodes by the file's.
    own = {"BT.709": BT_709, "BT.2020 non-constant": BT_2020}.get(track.matrix_coefficients, BT_601)
    colours = (colours @ np.linalg.solve(_luma_chroma(BT_601), _luma_chroma(own)).T).clip(0, 1)
    if track.transfer_characteristics == "HLG":  # it applies the system gamma to luminance, and zscale to each channel
        light = colours**GAMMA @ WIDE_FROM_SRGB.T
        light = light**HLG_GAMMA / (light @ BT_2020 + 1e-12)[:, None] ** (HLG_GAMMA - 1)
        colours = np.linalg.solve(WIDE_FROM_SRGB, light.T).T.clip(0, 1) ** (1 / GAMMA)
    return ImageFilter.Color3DLUT(LEVELS, colours.ravel().tolist())


def _luma_chroma(weights: tuple[float, float, float]) -> Floats:
    differences = (np.eye(3) - weights) / (2 - 2 * np.array(weights))[:, None]
    return np.array([weights, differences[2], differences[0]])
