"""The filter and its initialiser on any model, without validation or calibration."""

import numpy as np

from imu_skeleton_tracking import Parameters
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.history import FrameHistory
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between, inverse, multiply
from imu_skeleton_tracking.supervision.event_log import EventLog
from imu_skeleton_tracking.supervision.joint_initializer import JointInitializer
from imu_skeleton_tracking.timing.frames import CheckedFrames


class FilterHarness:
    def __init__(self, model):
        self.state = FilterState(model, Parameters(), has_length_prior=True)
        self.history, self.event_log = FrameHistory(model), EventLog()
        self.initializer = JointInitializer(self.state, self.history, self.event_log)

    def process_frames(self, frames, on_tick=lambda: None):
        """`frames` has this model's sensors."""
        condition = np.zeros(frames.samples.shape[:2], np.int8)
        checked = CheckedFrames(frames.time_s, np.ascontiguousarray(frames.samples), condition)
        index = 0
        while index < len(frames.time_s):
            start, count = self.history.count, self.history.append_frames(checked, index)
            self.state.filter_frames(self.history.frames, start, start + count)
            index += count
            if self.history.is_tick_due:
                self.history.begin_tick()
                on_tick()
                self.initializer.run_tick()


def compute_relative_error_deg(model, wxyz, true_wxyz):
    """Return each joint's error (..., J) in the rotation between its two sensors."""
    estimated, true = (
        multiply(inverse(q[..., model.parents, :]), q[..., model.children, :])
        for q in (wxyz, true_wxyz)
    )
    return np.degrees(compute_angle_between(estimated, true))
