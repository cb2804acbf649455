"""RGB pixels and depth from ROS image messages. It reads their fields alone, so rclpy's and a bag's serve alike."""

import re
from typing import Any, NamedTuple

import cv2
import numpy as np

from liqnav_core.camera import MAX_IMAGE_SIDE
from liqnav_core.errors import InputError
from liqnav_core.geometry import Floats, Pixels


class _Encoding(NamedTuple):
    channels: int
    to_rgb: int | None  # OpenCV's code
    sample_bytes: int = 1
    even_sides: bool = False  # colour is shared between neighbours
    rows_per_row: float = 1  # the NV formats put their colour in further rows


def _both_depths(name: str, encoding: _Encoding) -> dict[str, _Encoding]:
    return {f"{name}8": encoding, f"{name}16": encoding._replace(sample_bytes=2)}


ENCODINGS = {
    **_both_depths("rgb", _Encoding(3, None)),
    **_both_depths("bgr", _Encoding(3, cv2.COLOR_BGR2RGB)),
    **_both_depths("rgba", _Encoding(4, cv2.COLOR_RGBA2RGB)),
    **_both_depths("bgra", _Encoding(4, cv2.COLOR_BGRA2RGB)),
    **_both_depths("mono", _Encoding(1, cv2.COLOR_GRAY2RGB)),
    # OpenCV names a Bayer pattern by its second row.
    **_both_depths("bayer_rggb", _Encoding(1, cv2.COLOR_BayerBG2RGB)),
    **_both_depths("bayer_bggr", _Encoding(1, cv2.COLOR_BayerRG2RGB)),
    **_both_depths("bayer_gbrg", _Encoding(1, cv2.COLOR_BayerGR2RGB)),
    **_both_depths("bayer_grbg", _Encoding(1, cv2.COLOR_BayerGB2RGB)),
    **dict.fromkeys(("yuv422", "uyvy"), _Encoding(2, cv2.COLOR_YUV2RGB_UYVY, even_sides=True)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Encoding(2, cv2.COLOR_YUV2RGB_YUY2, even_sides=True)),
    "nv12": _Encoding(1, cv2.COLOR_YUV2RGB_NV12, even_sides=True, rows_per_row=1.5),
    "nv21": _Encoding(1, cv2.COLOR_YUV2RGB_NV21, even_sides=True, rows_per_row=1.5),
}
_KNOWN = "rgb, bgr, rgba, bgra, mono and bayer in 8 or 16 bits, uyvy, yuyv, nv12 and nv21"
DEPTH_ENCODINGS = {"32fc1": "f4", "16uc1": "u2", "mono16": "u2"}
SMALLEST_SIDE = 16
GREY_SPREAD = 2  # levels between a pixel's channels that rounding may leave in a grey image
DARKEST, BRIGHTEST = 12, 250  # levels beyond which a sensor shows only its noise
SAMPLE_STEP = 4  # pixels; a target at the farthest range is wider


def decode(message: Any, channel_order: str = "unknown") -> Pixels:
    """uint8 [height, width, 3] from an Image or a CompressedImage."""
    data = np.frombuffer(message.data, np.uint8)
    return _raw(message, data, channel_order) if hasattr(message, "encoding") else _compressed(message.format, data)


def decode_depth(message: Any) -> Floats:
    """float32 metres [height, width] from an Image. In millimetres, 0 is no reading, as it is from some in metres."""
    width, height, step, data = message.width, message.height, message.step, np.frombuffer(message.data, np.uint8)
    if not (kind := DEPTH_ENCODINGS.get(message.encoding.lower())):
        raise InputError(f"unknown depth encoding {message.encoding!r}; the known ones are 32FC1, 16UC1 and mono16")
    sample = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    if not (width and height) or step < width * sample.itemsize or len(data) < step * height:
        raise InputError(f"its {len(data)} bytes, {step} to a row, do not make {width}x{height} {message.encoding}")
    values = data[: step * height].reshape(height, step)[:, : width * sample.itemsize].copy().view(sample)
    return np.where(values == 0, np.nan, values / (1 if kind == "f4" else 1000)).astype(np.float32)


def is_grey(picture: Pixels) -> bool:
    """By its pixels, since infrared and mono cameras publish rgb8 and JPEG too."""
    red, green, blue = picture[::SAMPLE_STEP, ::SAMPLE_STEP].astype(np.int16).transpose(2, 0, 1)
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) <= GREY_SPREAD)


def is_blank(picture: Pixels) -> bool:
    """By its middle, since a narrow view is padded."""
    height, width = picture.shape[:2]
    middle = picture[height // 4 : -height // 4 : SAMPLE_STEP, width // 4 : -width // 4 : SAMPLE_STEP]
    return bool(middle.max() <= DARKEST or middle.min() >= BRIGHTEST)


def _check_size(width: int, height: int) -> None:
    if not SMALLEST_SIDE <= min(width, height) <= max(width, height) <= MAX_IMAGE_SIDE:
        raise InputError(f"it is {width}x{height}, and each side must be {SMALLEST_SIDE} to {MAX_IMAGE_SIDE} pixels")


def _named(encoding: str, channel_order: str) -> str:
    """cv_bridge's "passthrough" gives OpenCV's type, which does not say which channel is red."""
    if not (bare := re.fullmatch(r"(8|16)uc([134])", encoding.lower())):
        return encoding.lower()
    if bare[2] != "1" and channel_order == "unknown":
        raise InputError(
            f"the encoding {encoding} does not say which channel is red, and a wrong guess would swap red and blue; "
            "set channel_order, or --channel-order, to bgr or rgb"
        )
    return {"1": "mono", "3": channel_order, "4": f"{channel_order}a"}[bare[2]] + bare[1]


def _raw(image: Any, data: Pixels, channel_order: str) -> Pixels:
    width, height, step = image.width, image.height, image.step
    if not (encoding := ENCODINGS.get(_named(image.encoding, channel_order))):
        raise InputError(f"unknown encoding {image.encoding!r}; the known ones are {_KNOWN}")
    _check_size(width, height)
    rows, row_bytes = int(height * encoding.rows_per_row), width * encoding.channels * encoding.sample_bytes
    if encoding.even_sides and (width % 2 or (rows != height and height % 2)):
        raise InputError(f"it is {width}x{height}, and {image.encoding} needs even sides")
    if step < row_bytes or len(data) < step * rows:
        raise InputError(f"its {len(data)} bytes, {step} to a row, do not make {width}x{height} {image.encoding}")
    samples = data[: step * rows].reshape(rows, step)[:, :row_bytes].reshape(rows, width, encoding.channels, -1)
    high_bytes = samples[..., 0 if image.is_bigendian else -1]
    return high_bytes if encoding.to_rgb is None else np.asarray(cv2.cvtColor(high_bytes, encoding.to_rgb), np.uint8)


def _compressed(description: str, data: Pixels) -> Pixels:
    """image_transport describes one as "rgb8; jpeg compressed bgr8": what it was, and what it is."""
    was = description.partition(";")[0].strip().lower()
    if "compressedDepth" in description:
        raise InputError(f"unknown encoding {description!r}; a compressed image must be a JPEG or PNG in colour")
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"its {len(data)} bytes of {description!r} are not a whole JPEG or PNG")
    _check_size(*pixels.shape[1::-1])
    if (
        was.startswith("bayer")
        and (code := ENCODINGS.get(was, ENCODINGS["rgb8"]).to_rgb)
        and is_grey(np.asarray(pixels, np.uint8))
    ):
        return np.asarray(cv2.cvtColor(pixels[..., 0], code), np.uint8)  # the mosaic itself was compressed
    already_rgb = "compressed rgb" in description
    return np.asarray(pixels if already_rgb else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)
