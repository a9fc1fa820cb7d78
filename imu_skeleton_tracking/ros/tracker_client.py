"""A client of a tracker node: its latest status, and blocking calls to its services."""

import time
from collections.abc import Callable
from typing import Any

from imu_skeleton_msgs.msg import SkeletonStatus
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from imu_skeleton_tracking.ros.topics import MOUNTINGS_TOPIC

_POLL_PERIOD_S = 0.02


class TrackerClient:
    def __init__(self, node: Node, spin_once: Callable[[float], object]) -> None:
        self._node, self._spin_once = node, spin_once
        self._service_clients: dict[str, Any] = {}
        self.status: SkeletonStatus | None = None
        node.create_subscription(SkeletonStatus, "skeleton/status", self._on_status, 100)

    def _on_status(self, status: SkeletonStatus) -> None:
        self.status = status

    def are_nodes_running(self) -> bool:
        return self.status is not None and self._node.count_publishers(MOUNTINGS_TOPIC) > 0

    def get_frame_prefix(self) -> str:
        service = "tracker_node/get_parameters"
        response = self.call_service(GetParameters, service, names=["frame_prefix"])
        return str(response.values[0].string_value)

    def wait_until(self, condition: Callable[[], object], timeout_s: float) -> bool:
        """Spin until `condition()` is true. Return False after `timeout_s`."""
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline_s:
                return False
            self._spin_once(_POLL_PERIOD_S)
        return True

    def call_service(
        self, service_type: Any, name: str, timeout_s: float = 30.0, **request: object
    ) -> Any:
        """Return the response to a request with the fields `request`."""
        if name not in self._service_clients:
            self._service_clients[name] = self._node.create_client(service_type, name)
        client = self._service_clients[name]
        if self.wait_until(client.service_is_ready, timeout_s):
            future = client.call_async(service_type.Request(**request))
            if self.wait_until(future.done, timeout_s):
                return future.result()
        raise TimeoutError(f"{name} did not respond within timeout_s={timeout_s:g}")
