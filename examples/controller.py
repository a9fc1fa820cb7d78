"""The gate that a controller needs: act on an angle only while it is fresh and valid.

It waits for the calibration, freezes and saves it, and then prints what a motor could act on.
After a slip, a reset or a restart it does so again, with the torque off in between. With fixed
mountings that takes no walking, so it starts while the wearer is still seated.
"""

import contextlib
import math

import rclpy
from imu_skeleton_msgs.msg import Activity, GaitState, SegmentStatus, SkeletonStatus
from imu_skeleton_msgs.srv import CalibrationFile
from rclpy.client import Client
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.task import Future
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

# The controller acts on the first of these angles whose two segments are in the sensor set.
ANGLE_SEGMENTS = {
    "knee_angle_r": ("thigh_r", "shank_r"),
    "knee_angle_l": ("thigh_l", "shank_l"),
    "hip_flexion_r": ("pelvis", "thigh_r"),
    "hip_flexion_l": ("pelvis", "thigh_l"),
    "ankle_angle_r": ("shank_r", "foot_r"),
    "ankle_angle_l": ("shank_l", "foot_l"),
}
MAX_ANGLE_AGE_S, MAX_STATUS_AGE_S = 0.1, 0.5
NEEDS_MOUNTING = (SegmentStatus.CALIBRATING, SegmentStatus.SLIPPING)


class Controller(Node):
    def __init__(self) -> None:
        super().__init__("controller")
        self._joint_state, self._status = JointState(), SkeletonStatus()
        self._angle_name, self._phase, self._activity = "", math.nan, "unknown"
        self._requests: dict[Client, Future] = {}
        self._freeze = self.create_client(SetBool, "skeleton/freeze")
        self._save = self.create_client(CalibrationFile, "skeleton/save_calibration")
        self.create_subscription(JointState, "skeleton/joint_states", self._on_joint_state, 1)
        self.create_subscription(GaitState, "skeleton/gait", self._on_gait, 1)
        self.create_subscription(Activity, "skeleton/activity", self._on_activity, 1)
        self.create_subscription(SkeletonStatus, "skeleton/status", self._on_status, 1)
        self.create_timer(0.25, self._update_freeze)
        self.create_timer(0.25, self._update_torque)

    def _on_joint_state(self, joints: JointState) -> None:
        self._joint_state = joints

    def _on_gait(self, gait: GaitState) -> None:
        self._phase = (gait.left if self._angle_name.endswith("_l") else gait.right).phase

    def _on_activity(self, activity: Activity) -> None:
        self._activity = activity.name

    def _on_status(self, status: SkeletonStatus) -> None:
        self._status = status
        present = {item.segment for item in status.segments if item.state != SegmentStatus.ABSENT}
        names = (name for name, segments in ANGLE_SEGMENTS.items() if present.issuperset(segments))
        self._angle_name = next(names, "")

    def _is_fresh(self, message: JointState | SkeletonStatus, max_age_s: float) -> bool:
        """A crashed tracker publishes nothing, so its last messages must expire."""
        age = self.get_clock().now() - Time.from_msg(message.header.stamp)
        return abs(age.nanoseconds) * 1e-9 <= max_age_s

    def _update_freeze(self) -> None:
        """Decide from the status alone, so that a lost request or a new tracker is handled too."""
        status = self._status
        if not self._is_fresh(status, MAX_STATUS_AGE_S):
            return
        if status.calibrated and not status.frozen:
            self._send_request(self._freeze, SetBool.Request(data=True))
            self._send_request(self._save, CalibrationFile.Request())  # to calibration_file
        elif status.frozen and any(item.state in NEEDS_MOUNTING for item in status.segments):
            # Only a released tracker calibrates that sensor again. The torque is off meanwhile.
            self._send_request(self._freeze, SetBool.Request(data=False))

    def _send_request(self, client: Client, request: object) -> None:
        if client in self._requests:  # a crashed tracker never responds
            client.remove_pending_request(self._requests[client])
        self._requests[client] = client.call_async(request)

    def get_angle_rad(self) -> float:
        """Return NaN unless the angle may be acted on."""
        name, joints, status = self._angle_name, self._joint_state, self._status
        states = {item.segment: item.state for item in status.segments}
        is_valid = (
            status.frozen
            and name in joints.name
            and all(states[segment] == SegmentStatus.CALIBRATED for segment in ANGLE_SEGMENTS[name])
            and self._is_fresh(status, MAX_STATUS_AGE_S)
            and self._is_fresh(joints, MAX_ANGLE_AGE_S)
        )
        return joints.position[joints.name.index(name)] if is_valid else math.nan

    def _update_torque(self) -> None:
        angle_rad = self.get_angle_rad()
        if math.isfinite(angle_rad):
            angle_deg = math.degrees(angle_rad)
            text = f"torque on: {self._angle_name} {angle_deg:.1f} deg, phase {self._phase:.2f}"
            text += f", {self._activity}"
        else:
            text = "torque off"
        print(text, flush=True)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Controller())
