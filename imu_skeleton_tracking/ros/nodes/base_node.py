"""The base class of both nodes. It derives the ROS parameters from the declared groups."""

import dataclasses
import difflib
from collections.abc import Collection
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.utilities import get_default_context

from imu_skeleton_tracking.declaration import Declared
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.ros.parameters import NodeParameters
from imu_skeleton_tracking.ros.shared_memory import reserve_stale_ports

SPIN_TIMEOUT_S = 0.1
_LOG_THROTTLE_S = 5.0


def _replace_values[Group: Declared](group: Group, changes: list[Parameter]) -> Group:
    values = {change.name: change.value for change in changes if change.name in vars(group)}
    return dataclasses.replace(group, **values)


class BaseNode(Node):
    """Declares every parameter, so that one parameter file serves both nodes.

    All but `dynamic_names` are read-only.
    """

    def __init__(self, name: str, dynamic_names: Collection[str] = ()) -> None:
        with reserve_stale_ports(get_default_context().get_domain_id()):
            super().__init__(name)  # the first node creates the DDS participant
        self._dynamic_names = dynamic_names
        self.parameters = self._declare_group(Parameters)
        self.node_parameters = self._declare_group(NodeParameters)
        self.tf_tree = TfTree(
            self.parameters.model, self.parameters.is_active, self.node_parameters.frame_prefix
        )
        self._warn_about_unknown_parameters()
        self.add_on_set_parameters_callback(self._validate_changes)
        self.add_post_set_parameters_callback(self._apply_changes)

    def _validate_changes(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            _replace_values(self.parameters, changes)
            _replace_values(self.node_parameters, changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply_changes(self, changes: list[Parameter]) -> None:
        self.parameters = _replace_values(self.parameters, changes)
        self.node_parameters = _replace_values(self.node_parameters, changes)
        if any(change.name in self._dynamic_names for change in changes):
            self.apply_parameters()

    def apply_parameters(self) -> None:
        """Called after a change of `parameters` or `node_parameters`."""

    def _declare_group[Group: Declared](self, group: type[Group]) -> Group:
        fields = dataclasses.fields(group)
        return group(**{field.name: self._declare_field(field) for field in fields})

    def _declare_field(self, field: dataclasses.Field[Any]) -> Any:
        # The group validates types and ranges, and its error names the expected value.
        is_static = field.name not in self._dynamic_names
        descriptor = ParameterDescriptor(
            description=field.metadata["description"],
            additional_constraints="Restart the node to change it." * is_static,
            read_only=is_static,
            dynamic_typing=True,
        )
        if not isinstance(field.default, tuple):
            return self.declare_parameter(field.name, field.default, descriptor).value
        # ROS cannot infer the type of an empty list, so [""] represents one.
        value = self.declare_parameter(field.name, list(field.default) or [""], descriptor).value
        return () if value is None else value

    def _warn_about_unknown_parameters(self) -> None:
        known_names = [*vars(self.parameters), *vars(self.node_parameters)]
        # The public API lists overrides only by declaring them all, which fails on an empty list.
        for name in self._parameter_overrides:
            if not self.has_parameter(name):
                matches = difflib.get_close_matches(name, known_names, n=1)
                hint = "".join(f" Is it {match}?" for match in matches)
                self.get_logger().warning(f"There is no parameter {name}: it is ignored.{hint}")

    def log_invalid_message(self, topic: str, error: InputError) -> None:
        text = f"A message on {topic} is ignored: {error}"
        self.get_logger().error(text, throttle_duration_sec=_LOG_THROTTLE_S)

    def process_events(self, executor: Executor) -> None:
        """Run pending callbacks, and return within about SPIN_TIMEOUT_S."""
        executor.spin_once(SPIN_TIMEOUT_S)
