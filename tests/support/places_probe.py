"""A user of goal_place and the navigate action, who is also the guard, for a real policy node."""

import json
import time

import rclpy
from geometry_msgs.msg import TwistStamped
from liqnav_msgs.action import Navigate
from liqnav_msgs.msg import GuardStatus, NavigationStatus
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

rclpy.init()
node, seen, statuses, speeds, feedback = rclpy.create_node("probe"), {}, [], [], []
client, places = ActionClient(node, Navigate, "navigate"), node.create_publisher(String, "goal_place", 10)
guard = node.create_publisher(
    GuardStatus, "guard/status", QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
)
node.create_subscription(NavigationStatus, "navigation/status", statuses.append, 1)
node.create_subscription(TwistStamped, "policy/cmd_vel", lambda message: speeds.append(message.twist.linear.x), 1)


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, statuses[-1:]
        rclpy.spin_once(node, timeout_sec=0.02)
    return value


def send(place, frame=""):
    goal = Navigate.Goal(place=place)
    goal.point.header.frame_id = frame
    future = client.send_goal_async(goal, lambda message: feedback.append(message.feedback.reason))
    return until(future.result)


def ending(handle):
    """With whether it then hovers."""
    answer = until(handle.get_result_async().result)
    until(lambda: not speeds[-1])
    until(lambda count=len(speeds): len(speeds) > count + 5)  # noqa: B008
    return [answer.status, answer.result.outcome, answer.result.reason, not any(speeds[-5:])]


guard.publish(GuardStatus(engaged=True))
until(lambda: client.server_is_ready() and speeds and places.get_subscription_count())
seen["before"] = any(speeds)
for name in ("café", "attic", "maze"):
    seen[name] = ending(send(name))
seen["point"], seen["feedback"] = ending(send("", "odom")), sorted(set(feedback))
handle = send("far away")
until(lambda: speeds[-1])
guard.publish(GuardStatus(engaged=False, reason="halted"))
guard.publish(GuardStatus(engaged=True))
seen["engaged again"] = ending(handle)
places.publish(String(data="café"))
until(lambda: (statuses[-1].state, statuses[-1].place) == ("arrived", "café"))
print(json.dumps(seen))
