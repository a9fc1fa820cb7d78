"""Start-up and shutdown of every ROS process in this package. Import it before numpy."""

import gc
import importlib.util
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.threads import use_one_thread

if TYPE_CHECKING:
    from rclpy.executors import Executor
    from rclpy.node import Node

INPUT_ERROR_EXIT_STATUS = 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def require_ros() -> None:
    if not importlib.util.find_spec("rclpy"):
        raise InputError(
            "this needs ROS 2, and rclpy cannot be imported. Source your ROS workspace, or run "
            "`make setup` in a checkout and put `scripts/ros-env` before the command."
        )


def require_messages() -> None:
    try:
        from imu_skeleton_msgs.msg import SkeletonStatus  # noqa: F401
    except ImportError as error:
        raise InputError(
            "the nodes need imu_skeleton_msgs, which is not built or not sourced: "
            'see "On a robot" in docs/install.md'
        ) from error


def isolate_ros_graph() -> None:
    """Give this process and its children their own ROS domain, on loopback."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)


@contextmanager
def create_ros_context(arguments: list[str] | None = None) -> Iterator[None]:
    """Initialise rclpy from `arguments`, or else from `sys.argv`, without signal handlers."""
    require_ros()
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"invalid ROS arguments: {' '.join(str(error).split())}") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


def create_tool_node(name: str, namespace: str = "") -> "Node":
    """Create a node whose name is unique, so that several instances of a command can run."""
    from rclpy.exceptions import InvalidNamespaceException
    from rclpy.node import Node

    try:
        node_name = f"imu_skeleton_{name}_{os.getpid()}"
        return Node(node_name, namespace=namespace, start_parameter_services=False)
    except InvalidNamespaceException as error:
        raise InputError(f"{namespace!r} is not a valid namespace") from error


@contextmanager
def create_executor(node: "Node") -> Iterator["Executor"]:
    """Yield the events executor, which uses the least CPU. Use `spin_once`: `spin` can hang."""
    try:
        from rclpy.experimental.events_executor import EventsExecutor
    except ImportError as error:
        raise InputError("rclpy has no EventsExecutor: upgrade rclpy to 7.1.4 or newer") from error

    executor = EventsExecutor(context=node.context)
    executor.add_node(node)
    try:
        yield executor
    finally:
        executor.shutdown()
        node.destroy_node()


def install_stop_handlers() -> list[int]:
    """Return a list to which each received SIGINT or SIGTERM is appended."""
    received_signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: received_signals.append(number))
    return received_signals


def run_node(module_name: str, class_name: str) -> None:
    """Run a `BaseNode` until a stop signal. It is imported here, after the thread limit is set."""
    use_one_thread()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        with create_ros_context():
            require_messages()
            node = getattr(importlib.import_module(module_name), class_name)()
            with create_executor(node) as executor:
                # A full garbage collection would otherwise traverse every module and delay a frame.
                gc.freeze()
                stop_signals = install_stop_handlers()
                while not stop_signals:
                    node.process_events(executor)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(INPUT_ERROR_EXIT_STATUS)
