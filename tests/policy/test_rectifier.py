"""Real cameras: encodings, sizes and lenses."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from helpers import psnr
from liqnav_core.camera import POLICY_CAMERA, POLICY_FOV, Camera
from liqnav_core.errors import InputError
from liqnav_core.geometry import Pose
from liqnav_policy.images import ENCODINGS, decode
from liqnav_policy.pilot import Pilot
from liqnav_policy.policy_file import Policy
from liqnav_policy.rectifier import Rectifier
from liqnav_sim.settings import sim_settings
from liqnav_sim.world import World

COLOUR = np.array([200, 60, 110])


def image(pixels, encoding="rgb8", padding=0, height=None, big=False):
    rows = np.pad(np.frombuffer(pixels.tobytes(), np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    size = {"width": pixels.shape[1], "height": height or len(pixels), "step": rows.shape[1]}
    return SimpleNamespace(**size, encoding=encoding, is_bigendian=big, data=rows.tobytes())


def compressed(rgb, kind=".png", description="png"):
    return SimpleNamespace(format=description, data=cv2.imencode(kind, rgb[..., ::-1])[1].tobytes())


def info(camera, model="plumb_bob", d=(), binning=0, roi=(0, 0, 0, 0)):
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    lens = {"k": camera.ros_matrix(), "d": d, "distortion_model": model, "binning_x": binning, "binning_y": binning}
    return SimpleNamespace(width=camera.width, height=camera.height, roi=region, **lens)


def see(message, rectifier=None):
    return (rectifier or Rectifier(fov=POLICY_FOV)).rectify(decode(message))


def calibrated(*arguments, **options):
    rectifier = Rectifier(fov=POLICY_FOV)
    rectifier.calibrate(info(*arguments, **options))
    return rectifier


def plain(encoding, big):
    """One colour, laid out by the encoding's name alone."""
    red, green, blue = COLOUR
    values = {"r": red, "g": green, "b": blue, "a": 255}
    values |= {"y": 16 + 0.257 * red + 0.504 * green + 0.098 * blue}
    values |= {
        "u": 128 - 0.148 * red - 0.291 * green + 0.439 * blue,
        "v": 128 + 0.439 * red - 0.368 * green - 0.071 * blue,
    }
    name = {"yuv422": "uyvy", "yuv422_yuy2": "yuyv"}.get(encoding, encoding)

    def tiled(letters, *shape):
        return np.resize([round(values[letter]) for letter in letters], shape).astype(np.uint8)

    if name.startswith("nv"):
        return image(np.vstack([tiled("y", 20, 24), tiled("uv" if name == "nv12" else "vu", 10, 24)]), encoding, 3, 20)
    letters = name.removeprefix("bayer_").rstrip("168")
    if name.startswith("bayer"):
        pixels = np.tile(tiled(letters, 2, 2), (10, 12))
    else:
        pixels = tiled(letters, 20, 24, 2 if "y" in letters else len(letters))
    wide = (pixels.astype(int) * 256 + 17).astype(">u2" if big else "<u2")
    return image(wide if name.endswith("16") else pixels, encoding, 3, big=big)


@pytest.mark.parametrize("encoding", [name for name in ENCODINGS if "mono" not in name])
def test_every_encoding_gives_its_colour_from_padded_rows(encoding):
    for big in (False, True):
        pixels = decode(plain(encoding, big))
        assert pixels.shape == (20, 24, 3)
        assert np.abs(pixels - COLOUR).max() <= 2


def test_grey_and_compressed_images_decode():
    rgb = np.random.default_rng(0).integers(256, size=(20, 24, 3), dtype=np.uint8)
    assert (decode(image(rgb[..., 0], "mono8")) == rgb[..., :1]).all()
    assert (decode(compressed(rgb, description="rgb8; png compressed bgr8")) == rgb).all()
    assert (decode(compressed(rgb[..., ::-1], description="rgb8; png compressed rgb8")) == rgb).all()
    assert np.abs(decode(compressed(0 * rgb + COLOUR.astype(np.uint8), ".jpg", "jpeg")) - COLOUR).max() <= 2


NOISE = np.random.default_rng(0).integers(256, size=(144, 256, 3), dtype=np.uint8)


def altered(message, **changes):
    return SimpleNamespace(**vars(message) | changes)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image(np.full((144, 256), np.nan, np.float32), "32FC1"), "unknown encoding '32FC1'"),
        (image(NOISE, "8UC3"), "8UC3 does not say which channel is red"),
        (altered(image(NOISE), data=b"short"), "its 5 bytes"),
        (altered(image(NOISE), step=700), "700 to a row"),
        (altered(image(NOISE), width=0), "each side must be"),
        (altered(image(NOISE), height=2**31), "each side must be"),
        (image(NOISE[:, :255, :2], "yuyv"), "even sides"),
        (SimpleNamespace(format="jpeg", data=b""), "not a whole JPEG"),
        (SimpleNamespace(format="h264", data=NOISE.tobytes()), "'h264' are not"),
        (SimpleNamespace(format="jpeg", data=compressed(NOISE, ".jpg").data[:9000]), "not a whole JPEG"),
        (compressed(NOISE, description="16UC1; compressedDepth png"), "unknown encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_that_cannot_be_used_says_why(message, cause):
    with pytest.raises(InputError, match=cause):
        see(message)


def test_any_fields_give_a_picture_or_one_message():
    rng, seen = np.random.default_rng(0), 0
    for _ in range(1500):
        sizes = dict(zip(("width", "height", "step"), rng.integers(0, [40, 40, 300]).tolist(), strict=True))
        fields = {"encoding": rng.choice(list(ENCODINGS)), "is_bigendian": 0, "data": rng.bytes(rng.integers(9000))}
        try:
            seen += see(SimpleNamespace(**sizes, **fields)).shape == (144, 256, 3)
        except InputError:
            continue
    assert seen > 100


def test_the_policys_own_camera_passes_unchanged():
    assert (see(image(NOISE)) == NOISE).all()
    assert (calibrated(POLICY_CAMERA).rectify(NOISE) == NOISE).all()


def distorted(x, y, model, d):
    """By the models' published formulas."""
    r2 = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        scale = angle * (1 + sum(k * angle ** (2 * n) for n, k in enumerate(d, 1))) / np.sqrt(r2)
        return x * scale, y * scale
    k1, k2, p1, p2, k3, k4, k5, k6 = np.pad(np.array(d, float), (0, 8 - len(d)))
    scale = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    return x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * scale + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y


def spot(camera, x, y, spread):
    columns, rows = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    squared = (columns - camera.cx - camera.fx * x) ** 2 + (rows - camera.cy - camera.fy * y) ** 2
    return np.rint(250 * np.exp(-squared / (2 * spread**2))).astype(np.uint8)


def centre(seen):
    weights = seen[..., 0].astype(float)
    return [(weights * (along + 0.5)).sum() / weights.sum() for along in np.indices(weights.shape)[::-1]]


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("", ()),
        ("plumb_bob", (-0.3, 0.1, 0.004, -0.003, -0.01)),
        ("rational_polynomial", (0.5, 0.1, 0, 0, 0, 0.8, 0.2, 0.01)),
        ("equidistant", (-0.02, 0.04, -0.01, 0.002)),
    ],
)
@pytest.mark.parametrize("width", [320, 641, 1920])
def test_a_point_lands_where_the_policys_camera_would_see_it(model, d, width):
    camera = Camera(
        width=width, height=width * 3 // 4, fx=0.6 * width, fy=0.62 * width, cx=0.52 * width, cy=0.36 * width
    )
    for x, y in np.random.default_rng(width).uniform(-1, 1, (2, 2)) * [0.55, 0.28]:
        message = image(spot(camera, *distorted(x, y, model, d), width / 200), "mono8")
        seen = see(message, calibrated(camera, model, d))
        assert centre(seen) == pytest.approx([128 + 194 * x, 72 + 194 * y], abs=0.12)


def test_binning_a_region_and_a_scaled_stream_are_followed():
    sensor = Camera.centred(1600, 1200, 900)
    full, wanted = spot(sensor, 0.3, -0.2, 12), [128 + 194 * 0.3, 72 - 194 * 0.2]
    cropped = cv2.resize(full[200:1000, 100:1500], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    rectifier = calibrated(sensor, binning=2, roi=(100, 200, 1400, 800))
    assert centre(see(image(cropped, "mono8"), rectifier)) == pytest.approx(wanted, abs=0.1)
    smaller = cv2.resize(full, (640, 480), interpolation=cv2.INTER_AREA)
    assert centre(see(image(smaller, "mono8"), calibrated(sensor))) == pytest.approx(wanted, abs=0.1)
    with pytest.raises(InputError, match="its CameraInfo is for 1600x1200"):
        calibrated(sensor).rectify(NOISE)


def test_fine_detail_is_averaged_and_a_narrow_view_is_reported():
    stripes = np.resize(np.array([0, 255], np.uint8), (1080, 1920))
    assert np.abs(see(image(stripes, "mono8")).astype(int) - 128).max() <= 1
    rectifier = calibrated(Camera.centred(256, 144, 388))
    rectifier.rectify(NOISE)
    assert rectifier.coverage == pytest.approx(0.25, abs=0.01)


def test_an_empty_calibration_counts_as_none_and_a_bad_one_is_refused():
    rectifier, good = calibrated(POLICY_CAMERA), info(POLICY_CAMERA)
    for changes in ({"k": [np.nan] * 9}, {"width": 0}, {"d": [0.1] * 3}, {"d": [0.1] * 5, "distortion_model": "fov"}):
        with pytest.raises(InputError, match="CameraInfo"):
            rectifier.calibrate(altered(good, **changes))
    assert rectifier.calibration
    rectifier.calibrate(altered(good, k=[0] * 9))
    assert not rectifier.calibration


def test_a_wide_camera_gives_the_policy_the_right_range_only_with_its_calibration(small_room):
    world, wide = World(sim_settings(), small_room), Camera.centred(640, 480, 300)
    target = world.episode.waypoints[0]
    pose = Pose.level(target.position - [0.8, 0, 0], 0)
    own, other = (world.view(camera, pose).rgb for camera in (POLICY_CAMERA, wide))
    seen = calibrated(wide).rectify(other)
    right, resampled, resized = (
        Pilot(Policy()).command({"image": rgb}, 0).forward for rgb in (own, seen, see(image(other)))
    )
    assert psnr(seen, own) > 30
    assert abs(resampled - right) < 0.02 < abs(resized - right)
