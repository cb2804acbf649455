"""An autopilot or its ROS driver, in a process of its own. Each scenario prints what it saw as JSON."""

import json
import math
import os
import signal
import socket
import sys
import time
from collections import defaultdict

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PoseStamped, Quaternion, QuaternionStamped, TwistStamped, Vector3, Vector3Stamped
from liqnav_msgs.msg import GuardStatus, HikeStatus, VehicleStatus
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Joy
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from mavlink_endpoint import STILL, Endpoint, UdpWire

MOVE = (0.25, 0.125, -0.375, 0.5)
POSITION = Point(x=1.0, y=2.0, z=3.0)
FACING_NORTH = Quaternion(z=math.sqrt(0.5), w=math.sqrt(0.5))

rclpy.init()
node, seen, publishers, routines = rclpy.create_node("probe"), defaultdict(list), {}, []
node.create_timer(0.04, lambda: [routine() for routine in routines])


def watch(topic, kind, qos=10):
    node.create_subscription(kind, topic, seen[topic].append, qos)
    return seen[topic]


def publish(topic, message):
    if topic not in publishers:
        publishers[topic] = node.create_publisher(type(message), topic, 10)
    publishers[topic].publish(message)


def spin_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, {topic: messages[-1:] for topic, messages in seen.items()}
        rclpy.spin_once(node, timeout_sec=0.02)


def status_when(condition):
    statuses.clear()
    spin_until(lambda: statuses and condition(statuses[-1]))
    return statuses[-1]


def twist(values):
    message = TwistStamped()
    linear = message.twist.linear
    linear.x, linear.y, linear.z, message.twist.angular.z = values
    return message


def steer():
    publish("cmd_vel", twist(MOVE))


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def parts(odometry):
    pose, motion = odometry.pose.pose, odometry.twist.twist
    return xyz(pose.position), [*xyz(pose.orientation), pose.orientation.w], xyz(motion.linear), xyz(motion.angular)


statuses, odometry = watch("vehicle/status", VehicleStatus), watch("odom", Odometry)


class Autopilot(Endpoint):
    def __init__(self, autopilot, descriptor, patience):
        super().__init__(autopilot, patience)
        self.wire, self.plugged_in = UdpWire(socket.socket(fileno=int(descriptor))), True
        self.wire.socket.setblocking(False)
        routines.append(self.serve)

    def serve(self):
        received = self.wire.read()
        if self.plugged_in:
            self.wire.write(self.exchange(received, time.monotonic()))

    def hand_to_computer(self):
        status_when(lambda status: self.select("computer", time.monotonic()) and status.obeying)


def hike(autopilot, descriptor):
    """The simulator moves only as the MAVLink packets say."""
    truth, progress = watch("airframe/odom", Odometry), watch("hike/status", HikeStatus)
    spin_until(lambda: truth)
    endpoint = Autopilot(autopilot, descriptor, patience=10)

    def fly():
        endpoint.place(*parts(truth[-1]))
        if velocity := endpoint.flies(time.monotonic()):
            publish("airframe/cmd_vel", twist(velocity))

    routines.insert(0, fly)
    spin_until(lambda: endpoint.setpoints)
    endpoint.hand_to_computer()
    spin_until(lambda: progress and progress[-1].state not in ("waiting", "flying"), 200)
    position = parts(odometry[-1])[0]
    error = min(math.dist(position, parts(message)[0]) for message in truth)
    return {"state": progress[-1].state, "passed": progress[-1].passed, "odometry_error": error}


def faults(autopilot, descriptor, vehicle_pid):
    endpoint, reports = Autopilot(autopilot, descriptor, patience=1), watch("/diagnostics", DiagnosticArray)
    found = {"idle": status_when(lambda status: status.connected).detail, "unasked": len(endpoint.setpoints)}

    def fly():
        endpoint.hand_to_computer()
        spin_until(lambda: endpoint.setpoints and endpoint.setpoints[-1][1] == MOVE)

    routines.append(steer)
    fly()
    endpoint.select("pilot", time.monotonic())
    found["override"] = status_when(lambda status: status.connected and not status.obeying).mode
    fly()
    endpoint.plugged_in = False
    status_when(lambda status: not status.connected)
    spin_until(lambda: reports and reports[-1].status[0].level == reports[-1].status[0].ERROR)
    endpoint.plugged_in = True
    fly()
    routines.remove(steer)
    spin_until(lambda: endpoint.setpoints[-1][1] == STILL)
    found["handed over"] = status_when(lambda status: status.connected and not status.obeying).mode
    routines.append(steer)
    fly()
    os.kill(int(vehicle_pid), signal.SIGTERM)
    spin_until(lambda: endpoint.setpoints[-1][1] == STILL)
    return found | {"odometry": len(odometry)}


def call(service):
    client = node.create_client(Trigger, service)
    spin_until(client.service_is_ready)
    reply = client.call_async(Trigger.Request())
    spin_until(reply.done)
    return reply.result().success


def onboard(descriptor):
    """A JPEG camera that sees a red ball ahead to its left, and ArduPilot, which stays in GUIDED when left alone."""
    endpoint, guard, found = Autopilot("ardupilot", descriptor, patience=1), watch("guard/status", GuardStatus), {}
    picture = np.full((480, 640, 3), 150, np.uint8)
    cv2.circle(picture, (250, 240), 25, (20, 20, 200), -1)
    image = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", picture)[1].tobytes())
    lens = CameraInfo(width=640, height=480, k=[400.0, 0.0, 319.5, 0.0, 400.0, 239.5, 0.0, 0.0, 1.0])

    def film():
        image.header.stamp = node.get_clock().now().to_msg()
        publish("front/camera_info", lens)
        publish("front/image/compressed", image)

    def guard_is(state):
        guard.clear()
        spin_until(lambda: guard and guard[-1].state == state)
        return guard[-1].reason

    def flies():
        endpoint.setpoints.clear()
        spin_until(lambda: endpoint.setpoints and endpoint.setpoints[-1][1][0] > 0.1)
        return endpoint.setpoints[-1][1]

    routines.append(film)
    wanted = watch("policy/cmd_vel", TwistStamped)
    spin_until(lambda: wanted and odometry)
    guard_is("disengaged")
    found["unasked"] = len(endpoint.setpoints)
    spin_until(lambda: call("guard/engage"))
    endpoint.hand_to_computer()
    found["turns left"] = flies()[3] > 0

    routines.remove(film)
    found["no camera"], found["last setpoint"] = guard_is("handed_over"), endpoint.setpoints[-1][1]
    routines.append(film)
    flies()

    call("guard/stop")
    spin_until(lambda: endpoint.setpoints[-1][1] == STILL)
    call("guard/engage")
    flies()

    endpoint.select("pilot", time.monotonic())
    guard_is("overridden")
    routines.append(lambda: publish("pilot/override", Bool(data=True)))
    spin_until(lambda: not call("guard/engage"))
    return found


def through_a_driver(setpoints, read, override):
    routines.append(steer)
    mode = status_when(lambda status: status.obeying and setpoints and odometry).mode
    spin_until(lambda: any(read(setpoints[-1])[:2]))
    found = {"mode": mode, "setpoint": read(setpoints[-1]), "odometry": parts(odometry[-1])}
    routines.remove(steer)
    spin_until(lambda: not any(read(setpoints[-1])[:2]))
    override()
    return found | {"override": status_when(lambda status: status.connected and not status.obeying).mode}


def mavros(_):
    from mavros_msgs.msg import PositionTarget, State

    state, estimate = State(connected=True, armed=True, mode="OFFBOARD"), Odometry()
    estimate.pose.pose.position, estimate.pose.pose.orientation = POSITION, FACING_NORTH
    estimate.twist.twist.linear.x = 0.5
    routines.append(lambda: (publish("/mavros/state", state), publish("/mavros/local_position/odom", estimate)))
    return through_a_driver(
        watch("/mavros/setpoint_raw/local", PositionTarget, qos_profile_sensor_data),
        lambda target: [*xyz(target.velocity), target.yaw_rate, target.coordinate_frame, target.type_mask],
        lambda: setattr(state, "mode", "POSCTL"),
    )


def dji(_):
    from psdk_interfaces.msg import ControlMode, DisplayMode, FlightStatus, PositionFused

    telemetry = {
        "control_mode": ControlMode(device_mode=4, control_auth=1),
        "flight_status": FlightStatus(flight_status=FlightStatus.FLIGHT_STATUS_ON_AIR),
        "display_mode": DisplayMode(display_mode=DisplayMode.DISPLAY_MODE_NAVI_SDK_CTRL),
        "position_fused": PositionFused(position=POSITION, x_health=1, y_health=1, z_health=1),
        "attitude": QuaternionStamped(quaternion=FACING_NORTH),
        "velocity_ground_fused": Vector3Stamped(vector=Vector3(y=0.5)),
        "angular_rate_body_raw": Vector3Stamped(),
    }
    routines.append(lambda: [publish(f"/wrapper/psdk_ros2/{topic}", message) for topic, message in telemetry.items()])
    return through_a_driver(
        watch("/wrapper/psdk_ros2/flight_control_setpoint_FLUvelocity_yawrate", Joy),
        lambda sticks: list(sticks.axes),
        lambda: setattr(telemetry["display_mode"], "display_mode", DisplayMode.DISPLAY_MODE_NAVI_GO_HOME),
    )


def crazyflie(vehicle_pid):
    from crazyflie_interfaces.msg import Hover, Status
    from crazyflie_interfaces.srv import Land, NotifySetpointsStop

    flying = Status.SUPERVISOR_INFO_IS_ARMED | Status.SUPERVISOR_INFO_CAN_FLY | Status.SUPERVISOR_INFO_IS_FLYING
    pose, requests = PoseStamped(), seen["requests"]
    pose.pose.position, pose.pose.orientation = POSITION, FACING_NORTH
    for name, kind in (("land", Land), ("notify_setpoints_stop", NotifySetpointsStop)):
        node.create_service(kind, f"/cf231/{name}", lambda _, reply, name=name: requests.append(name) or reply)
    routines.append(lambda: (publish("/cf231/status", Status(supervisor_info=flying)), publish("/cf231/pose", pose)))
    found = through_a_driver(
        watch("/cf231/cmd_hover", Hover),
        lambda hover: [hover.vx, hover.vy, hover.yaw_rate, 2.69 < hover.z_distance <= 3],
        lambda: spin_until(lambda: len(requests) == 3),
    )
    routines.append(steer)
    status_when(lambda status: status.obeying and seen["/cf231/cmd_hover"][-1].vx)
    os.kill(int(vehicle_pid), signal.SIGTERM)
    spin_until(lambda: len(requests) == 6)
    return found | {"landings": requests.count("land")}


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
node.destroy_node()
rclpy.shutdown()
