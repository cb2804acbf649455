"""liqnav doctor --onboard, against real topics and a real link."""

import json
import subprocess
import time

from helpers import LIQNAV, liqnav
from liqnav.ros.runner import Runner
from liqnav_core.ros.graph import SIMULATOR
from mavlink_endpoint import ON_GROUND, Endpoint
from mavlink_packets import UdpWire


def test_it_reads_the_launchs_arguments_and_file_and_commands_nothing(workspace, room_file, udp, tmp_path):
    wire, endpoint = UdpWire(udp), Endpoint("ardupilot")
    endpoint.armed, endpoint.landed, endpoint.parameters = False, ON_GROUND, {"FS_THR_ENABLE": 0, "FS_OPTIONS": 0}
    (file := tmp_path / "mine.yaml").write_text("vehicle: {ros__parameters: {backend: ardupilot}}")
    arguments = "task:=goto", "namespace:=one", f"params_file:={file}", f"connection:={wire.connection}"
    with Runner(workspace, "one") as runner:
        runner.start_node(SIMULATOR, {"scene": str(room_file), "up": "+z", "task": "free", "camera": "64x48@87"})
        command = [LIQNAV, "doctor", "--onboard", "--json", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as doctor:
            while doctor.poll() is None:
                wire.write(endpoint.exchange(wire.read(), time.monotonic()))
                time.sleep(0.005)
            checks = json.loads(doctor.stdout.read())["checks"]
    assert (doctor.returncode, endpoint.setpoints) == (1, [])
    verdicts = {name: checks[name]["ok"] for name in ("depth calibration", "link", "estimator", "FS_OPTIONS")}
    assert (set(verdicts.values()), checks["GUID_OPTIONS"]["ok"]) == ({True}, None)
    assert checks["depth"]["detail"].startswith("/one/camera/depth: ")
    assert "simulator's" in checks["depth stamps"]["remedy"]
    assert checks["FS_THR_ENABLE"]["remedy"] == "set it to 3, Land"


def test_a_mistyped_argument_is_refused(workspace):
    for word, cause in [("backend=px4", "expected NAME:=VALUE"), ("bakend:=px4", "takes no such argument")]:
        done = liqnav("doctor", "--onboard", word)
        assert (done.returncode, cause in done.stderr) == (2, True)
