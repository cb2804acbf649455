"""Message types and QoS, between rclpy's terms and a bag's."""

import importlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.typesys import TypesysError, get_types_from_msg

from liqnav.bags.topic import DEFINITION_SEPARATOR

BACKLOG = 1000  # messages of one topic; lockstep runs many times faster than real time


def message_class(name: str) -> Any:
    """None if the type is not installed."""
    package, _, rest = name.partition("/msg/")
    try:
        kind = getattr(importlib.import_module(f"{package}.msg"), rest)
    except (ImportError, AttributeError, TypeError, ValueError):
        return None
    return kind if hasattr(kind, "get_fields_and_field_types") else None


def definition_of(name: str) -> str:
    """Its .msg file and those of the types inside it, as rosbag2 joins them. Empty if one is not installed."""
    names = [name]
    parts: list[str] = []
    try:
        for current in names:
            package, _, short = current.split("/")
            text = Path(get_package_share_directory(package), "msg", f"{short}.msg").read_text("utf-8") + "\n"
            parts.append(f"MSG: {package}/{short}\n{text}" if parts else text)
            for _, (_, described) in get_types_from_msg(text, current)[current][1]:
                inner = described if isinstance(described, str) else _element(described)
                if isinstance(inner, str) and "/" in inner and inner not in names:
                    names.append(inner)
    except (LookupError, OSError, ValueError, TypesysError):
        return ""
    return DEFINITION_SEPARATOR.join(parts)


def _element(described: Any) -> Any:
    """rosbags describes an array as ((kind, element), length), and a basic type as (name, bound)."""
    return described[0][1] if isinstance(described[0], tuple) else None


def to_offer(profile: QoSProfile) -> Qos:
    deadline, lifespan, lease = (
        QosTime(*divmod(duration.nanoseconds, 1_000_000_000))
        for duration in (profile.deadline, profile.lifespan, profile.liveliness_lease_duration)
    )
    reliability, durability = QosReliability(profile.reliability), QosDurability(profile.durability)
    history, liveliness = QosHistory(profile.history), QosLiveliness(profile.liveliness)
    return Qos(history, profile.depth, reliability, durability, deadline, lifespan, liveliness, lease, False)


def profile_for(offers: Collection[Qos], reliable: bool = False) -> QoSProfile:
    """The most that every one of these publishers gives."""
    reliable = reliable or all(offer.reliability == QosReliability.RELIABLE for offer in offers)
    latched = offers and all(offer.durability == QosDurability.TRANSIENT_LOCAL for offer in offers)
    return QoSProfile(
        depth=BACKLOG,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
