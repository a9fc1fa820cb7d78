"""The calibration node: it runs a `Calibrator` on chain states, and publishes the mountings."""

from imu_skeleton_msgs import msg

from imu_skeleton_tracking.calibration.calibrator import Calibrator
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.ros import topics
from imu_skeleton_tracking.ros.conversions import decode_chain_state, encode_mountings
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.stamps import TimeBase


class CalibrationNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("calibration_node")
        self._calibrator = Calibrator(self.parameters)
        self._time_base: TimeBase | None = None
        self._mountings_publisher = self.create_publisher(
            msg.I2SOrientations, topics.MOUNTINGS_TOPIC, topics.LATCHED_QOS
        )
        self.create_subscription(
            msg.ChainState, topics.CHAIN_STATE_TOPIC, self._on_chain_state, topics.CHAIN_STATE_QOS
        )
        self.get_logger().info(f"Ready, with the {self.parameters.method} method.")

    def _on_chain_state(self, message: msg.ChainState) -> None:
        model, method = self.parameters.model, self.parameters.method
        self._time_base = self._time_base or TimeBase(message.header.stamp.sec)
        try:
            chain = decode_chain_state(message, model, self._time_base)
        except InputError as error:
            self.log_invalid_message(topics.CHAIN_STATE_TOPIC, error)
            return
        if len(chain.time_s) and (mountings := self._calibrator.update(chain)) is not None:
            self._mountings_publisher.publish(
                encode_mountings(mountings, model, message.header, method)
            )
