"""The life of a node's process: a quiet stop on any signal, and one message for bad input."""

import os
import pkgutil
import signal
import sys

from liqnav_core.errors import BAD_INPUT_EXIT, InputError, describe

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
STOP_CHECK_INTERVAL = 0.1  # s


def run_node(name: str, node_class: str) -> int:
    """Spin a node given as "module:Class". Importing it here means that Ctrl-C is handled during imports too."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))  # nothing is worth finishing yet, and loading can be slow
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return BAD_INPUT_EXIT
    try:
        node = pkgutil.resolve_name(node_class)()
        # A flag, not an exception, so that a second Ctrl-C cannot interrupt the clean-up.
        stop: list[int] = []
        for number in STOP_SIGNALS:
            signal.signal(number, lambda received, _: stop.append(received))
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stop:
            executor.spin_once(timeout_sec=STOP_CHECK_INTERVAL)
        executor.shutdown()
        node.destroy_node()
        return 0
    except (InputError, OSError) as error:
        print(f"{name}: {describe(error)}", file=sys.stderr)
        return BAD_INPUT_EXIT
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()
