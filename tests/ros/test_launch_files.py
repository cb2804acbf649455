"""What a packaged ROS needs of the launch files and the manifests, checked without `ros2 launch`."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from helpers import ROOT
from liqnav_core.errors import InputError
from liqnav_core.ros.bag_commands import play_command, record_command
from liqnav_core.ros.parameter_files import node_parameters

LAUNCH_HAS = {"ament_index_python", "launch", "launch_ros", "rclpy"}
ROSDEP_KEYS = {
    "PIL": "python3-pil",
    "cv2": "python3-opencv",
    **{
        name: f"python3-{name}-pip"
        for name in ("gymnasium", "onnxruntime", "pybullet", "pymavlink", "rosbags", "trimesh")
    },
}
WITHOUT_KEYS = {
    "jax",
    "mcap",
    "pi_heif",
    "pycolmap",
    "pymediainfo",
    "pyulog",
    "tflite",
    "threadpoolctl",
    "viser",
    "websockets",
    "zstandard",
}
OPTIONAL = {"crazyflie_interfaces", "mavros_msgs", "psdk_interfaces", "gsplat", "optuna", "ray", "torch"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from [node.module] if isinstance(node, ast.ImportFrom) else (alias.name for alias in node.names)


def packages(names):
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def test_the_launch_files_import_only_what_a_packaged_ros_has(tmp_path):
    files, ours = list(ROOT.glob("launch/*.launch.py")), {}
    assert len(files) == 4
    for path in files:
        for name in imports(path):
            if name.startswith("liqnav") and name not in ours:
                files.append(ours.setdefault(name, Path(importlib.util.find_spec(name).origin)))
    assert packages(name for path in files for name in imports(path)) == {*LAUNCH_HAS, "liqnav_core", "yaml"}

    # Those that need no `launch` are really imported, with their packages, where there is nothing but PyYAML.
    plain = [name for name, path in ours.items() if LAUNCH_HAS.isdisjoint(packages(imports(path)))]
    (tmp_path / "yaml").symlink_to(Path(yaml.__file__).parent)
    bare = {"PYTHONPATH": f"{tmp_path}:{ROOT}/src/liqnav_core"}
    subprocess.run([sys.executable, "-S", "-c", f"import {', '.join(plain)}"], env=bare, cwd=tmp_path, check=True)


@pytest.mark.parametrize("folder", [path.parent for path in sorted(ROOT.glob("src/*/setup.py"))], ids=lambda f: f.name)
def test_package_xml_names_what_the_package_imports(folder):
    def declared(manifest):
        return {each.text for each in ElementTree.parse(manifest).iter("exec_depend")}

    files = [path for path in folder.rglob("*.py") if {"learn", "examples", "setup.py"}.isdisjoint(path.parts)]
    keys = declared(folder / "package.xml") | declared(ROOT / "src/liqnav_core/package.xml") | {folder.name}
    needed = packages(name for path in files for name in imports(path)) - WITHOUT_KEYS - OPTIONAL
    assert [name for name in needed if keys.isdisjoint([name, f"python3-{name}", ROSDEP_KEYS.get(name)])] == []


def test_a_parameter_file_reaches_its_node_under_any_namespace(tmp_path):
    (file := tmp_path / "mine.yaml").write_text(
        "lab:\n  one/guard: {ros__parameters: {a: full}}\n"
        "guard: {ros__parameters: {a: bare, b: bare}}\n"
        "/guard: {ros__parameters: {c: again}}\n"
        "guard:\n  ros__parameters:\n"
        "/**: {ros__parameters: {a: any, b: any, d: any}}\n"
        "/lab/*/guard: {ros__parameters: {e: star}}\n"
        "policy: {ros__parameters: {f: other}}\n",
        "utf-8-sig",
    )
    assert node_parameters(file, "guard", "/lab/one") == {
        "a": "full",
        "b": "bare",
        "c": "again",
        "d": "any",
        "e": "star",
    }
    assert node_parameters(file, "guard") == {"a": "bare", "b": "bare", "c": "again", "d": "any"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("guard:\n  fence_radius: 2", "line 2: a setting belongs under"),
        ("ros__parameters: {fence_radius: 2}", "goes under a node's name"),
        ("guard:\n  ros__parameters:\n    fence_radius:", "fence_radius has no value"),
        ("gaurd: {ros__parameters: {fence_radius: 2}}", "no node is named gaurd"),
        ("# nothing", "it is empty"),
        ("guard:\n\tros__parameters: {}", "line 2"),
    ],
)
def test_a_parameter_file_that_would_be_passed_over_is_refused(tmp_path, text, cause):
    (file := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml: .*{cause}"):
        node_parameters(file, "guard")


@pytest.mark.parametrize(("distribution", "flag"), [("humble", []), ("jazzy", ["--topics"]), ("lyrical", ["--topics"])])
def test_ros2_bag_gets_its_topics_as_each_release_takes_them(distribution, flag):
    command = record_command({"ros2bag": "/opt"}, distribution, "out", ["/a", "/b"])
    assert command == ["ros2", "bag", "record", "-o", "out", *flag, "/a", "/b"]


def test_an_mcap_bag_is_played_by_what_can_read_it(tmp_path):
    def program(*installed):
        return play_command(dict.fromkeys(installed, "/opt"), str(tmp_path), {"/a": "/replay/a"})[0]

    assert program("ros2bag") == "ros2"
    (tmp_path / "bag_0.mcap").touch()
    assert (program("ros2bag", "rosbag2_storage_mcap"), program("ros2bag", "liqnav")) == ("ros2", "/opt/bin/liqnav")
    with pytest.raises(InputError, match=r"apt install ros-\$ROS_DISTRO-rosbag2-storage-mcap`"):
        program("ros2bag")


def test_the_packages_install_the_files_of_launch_and_config_and_no_copies():
    installed = [*ROOT.glob("src/*/launch/*.py"), *ROOT.glob("src/*/*/config/**/*.*")]
    assert {path.resolve() for path in installed} == {*ROOT.glob("launch/*.py"), *ROOT.glob("config/**/*.*")}
