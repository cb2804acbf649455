"""Bags, images and policy files as drivers, killed recorders and exporters really leave them."""

import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import zstandard

from bag_helpers import SECOND, BagCommand, camera_info, header, image, message, twist, write_bag
from liqnav.dataset import Dataset
from liqnav_core.camera import Camera
from liqnav_core.errors import InputError
from liqnav_policy.images import decode
from liqnav_policy.policy_file import Policy
from liqnav_policy.rectifier import Rectifier

PICTURE = cv2.resize(np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8), (256, 144))
NOW = 1_700_000_000 * SECOND


@pytest.fixture
def bag(capsys):
    return BagCommand(capsys)


def flight(stamps):
    times = NOW + SECOND // 10 * np.arange(len(stamps))
    rows = [("/cam/camera_info", NOW, camera_info())]
    for time_ns, stamp in zip(times.tolist(), stamps, strict=True):
        rows += [("/cam/image_raw", time_ns, image(PICTURE, stamp)), ("/cmd_vel", time_ns + 1, twist((0.1, 0, 0, 0)))]
    return rows


def split_bag(folder):
    """Two files of 7 messages, and no metadata."""
    folder.mkdir()
    for number in range(2):
        part = write_bag(folder.parent / f"part{number}", flight([NOW + n for n in range(3)]), "sqlite3")
        shutil.copy(next(part.glob("*.db3")), folder / f"bag_{number}.db3")
    return folder / "bag_0.db3", folder / "bag_1.db3"


@pytest.mark.parametrize("metadata", [None, b"", bytes(100)])
def test_a_killed_recorders_split_and_compressed_bag_is_read_whole(tmp_path, bag, metadata):
    first, last = split_bag(tmp_path / "bag")
    first.with_suffix(".db3.zstd").write_bytes(zstandard.compress(first.read_bytes()))
    last.with_suffix(".db3.zstd").write_bytes(zstandard.compress(last.read_bytes())[:100])
    first.unlink()
    (tmp_path / "bag/bag_2.db3").touch()
    if metadata is not None:
        (tmp_path / "bag/metadata.yaml").write_bytes(metadata)
    assert bag("info", tmp_path / "bag")["messages"] == 14
    assert bag("info", first.with_suffix(".db3.zstd"))["messages"] == 7


def test_compressed_messages_are_read_without_the_metadata_that_says_so(tmp_path, bag):
    first, _ = split_bag(tmp_path / "bag")
    with closing(sqlite3.connect(first)) as database, database:
        database.create_function("packed", 1, zstandard.compress)
        database.execute("UPDATE messages SET data = packed(data)")
    assert bag("replay", first, "-o", tmp_path / "out")["images"] == 3


@pytest.mark.parametrize(("number", "stamp"), [(3, 0), (0, 0), (7, 0), (3, NOW + 1000 * SECOND)])
def test_one_odd_stamp_is_named_and_skipped(tmp_path, bag, caplog, number, stamp):
    stamps = [stamp if n == number else NOW + n * SECOND // 10 for n in range(8)]
    assert bag("convert", write_bag(tmp_path / "bag", flight(stamps)), "-o", tmp_path / "data")["frames"] in (6, 7)
    assert f"the stamp of image {number}," in caplog.text


@pytest.mark.parametrize(
    ("topic", "is_rectified"),
    [
        ("/cam/image_rect_color/compressed", True),
        ("/cam/depth/image_rect_raw", True),
        ("/zed/rgb/color/rect/image", True),
        ("/cam/image_undistorted", True),
        ("/cam/image_raw", False),
        ("/rect_drone/direct/image_raw", False),
    ],
)
def test_a_rectified_topic_is_described_by_p(topic, is_rectified):
    info, rectifier = camera_info(Camera.centred(640, 360, 400)), Rectifier()
    info.d[0], info.p[:] = (
        -0.3,
        np.c_[np.reshape(Camera.centred(640, 360, 310).ros_matrix(), (3, 3)), [-20, 0, 0]].ravel(),
    )
    rectifier.calibrate(info, topic)
    assert (rectifier.calibration.camera.fx, rectifier.calibration.is_pinhole) == (
        310 if is_rectified else 400,
        is_rectified,
    )


@pytest.mark.parametrize(("model", "kept"), [("equidistant", 4), ("fisheye", 4), ("plumb_bob", 5)])
def test_coefficients_may_be_padded_with_zeros_and_with_nothing_else(model, kept):
    info, rectifier = camera_info(), Rectifier()
    info.distortion_model, info.d = model, np.array([0.1, 0.2, 0.01, 0.02, 0, 0, 0, 0])
    rectifier.calibrate(info)
    assert rectifier.calibration.distortion == tuple(info.d[:kept])
    info.d[-1] = 0.1
    with pytest.raises(InputError, match="8 coefficients"):
        rectifier.calibrate(info)


def test_an_encoding_that_names_no_order_needs_it_stated():
    bare = image(PICTURE[..., ::-1].copy(), 0, "8UC3")
    with pytest.raises(InputError, match="channel_order"):
        decode(bare)
    assert np.array_equal(decode(bare, "bgr"), PICTURE)
    assert np.array_equal(decode(bare, "rgb"), PICTURE[..., ::-1])


def test_a_compressed_bayer_mosaic_gets_its_colours_back():
    mosaic = PICTURE[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = PICTURE[::2, ::2, 0], PICTURE[1::2, 1::2, 2]
    data = cv2.imencode(".png", mosaic)[1].ravel()
    found = decode(message("sensor_msgs/CompressedImage", header(0), "bayer_rggb8; png compressed bayer_rggb8", data))
    assert np.abs(found.astype(int) - PICTURE).mean() < 1


@pytest.mark.parametrize(
    ("case", "options"), [("image_rect", []), ("equidistant_5", []), ("image_8uc3", ["--channel-order", "bgr"])]
)
def test_outside_bags_show_the_ball_where_it_is(test_data, tmp_path, bag, case, options):
    bag("convert", test_data / "cases" / case / "bad", *options, "-o", tmp_path / "data")
    red, green, _ = np.moveaxis(Dataset(tmp_path / "data").episode(0).frames[0].astype(int), -1, 0)
    columns = np.nonzero(red > green + 80)[1]
    assert (columns.mean() + 0.5, len(columns)) == (pytest.approx(195, abs=1.5), pytest.approx(740, rel=0.08))


def test_outside_bags_without_metadata_or_colour(test_data, tmp_path, bag):
    for name in ("bad", "bad_killed"):
        assert bag("info", test_data / "cases/zstd_no_metadata" / name)["messages"] == 12
    assert "colour is gone" in bag.refusal(
        "replay", test_data / "cases/yuyv_compressed_grey/bad", "-o", tmp_path / "out"
    )


def test_outside_policies_as_torch_exports_them(test_data, tmp_path, bag):
    cases, hashes = test_data / "cases", set()
    for name in "ab":
        folder = shutil.copytree(cases / "onnx_external_data" / name, tmp_path / name)
        hashes.add(Policy((folder / "policy.onnx").rename(folder / "renamed.onnx")).sha256)
    assert len(hashes) == 2
    for case in ("onnx_dynamic_batch", "onnx_unused_dt"):
        for name in ("bad", "clean"):
            out = tmp_path / case / name
            assert (
                bag("replay", cases / "onnx_unused_dt/bag", "--policy", cases / case / f"{name}.onnx", "-o", out)[
                    "images"
                ]
                == 12
            )
        bad, clean = (
            np.genfromtxt(tmp_path / case / name / "replay.csv", delimiter=",", skip_header=1)
            for name in ("bad", "clean")
        )
        assert bad == pytest.approx(clean, abs=1e-5, nan_ok=True)
