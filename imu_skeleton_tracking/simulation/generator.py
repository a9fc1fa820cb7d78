"""The gait generator, which maps a person and a script to the motion of a rigid chain."""

from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.simulation.clip import Clip
from imu_skeleton_tracking.simulation.curves import GRID_RATE_HZ
from imu_skeleton_tracking.simulation.foot_trajectory import FootTrajectory
from imu_skeleton_tracking.simulation.footstep_planner import plan_footsteps
from imu_skeleton_tracking.simulation.inverse_kinematics import solve_lower_body
from imu_skeleton_tracking.simulation.motion_source import sample_clip
from imu_skeleton_tracking.simulation.pelvis_trajectory import PelvisTrajectory
from imu_skeleton_tracking.simulation.person import LEG_SIDES, Person
from imu_skeleton_tracking.simulation.range_check import check_range, check_seed
from imu_skeleton_tracking.simulation.script import (
    SCRIPT_LIMITS,
    Activity,
    compute_duration_s,
    normalize_script,
)
from imu_skeleton_tracking.simulation.styles import Style, get_style

# The combined support of all smoothing filters, so that a frame does not depend on its window.
_WINDOW_MARGIN_S = 1.0


class GeneratedMotion:
    """A planned gait as a `MotionSource`. Each window is computed independently."""

    def __init__(
        self,
        script: Sequence[Activity] | float,
        seed: int = 0,
        style: Style | str = "normal",
        speed_m_s: float | None = None,
        height_m: float | None = None,
        trial: int = 0,
    ) -> None:
        check_seed("seed", seed)
        check_seed("trial", trial)
        check_range("speed_m_s", speed_m_s, 0, SCRIPT_LIMITS.max_walking_speed_m_s)
        check_range("height_m", height_m, 1.0, 2.2)
        script = normalize_script(script)
        self.duration_s = compute_duration_s(script)
        self.person = Person.from_seed(seed, height_m)
        rng = np.random.default_rng([seed, 2, trial])
        steps, waypoints = plan_footsteps(script, self.person, get_style(style), speed_m_s, rng)
        self.feet = [FootTrajectory(side, self.person, steps, waypoints) for side in LEG_SIDES]
        self._pelvis = PelvisTrajectory(self.person, waypoints, rng)

    def sample_window(self, start_s: float, end_s: float) -> tuple[Floats, Clip, Floats]:
        margin = round(_WINDOW_MARGIN_S * GRID_RATE_HZ)
        first, last = int(np.floor(start_s * GRID_RATE_HZ)), int(np.ceil(end_s * GRID_RATE_HZ))
        time_s = np.arange(first - margin, last + margin + 1) / GRID_RATE_HZ
        pelvis = self._pelvis.compute_pose(time_s)
        feet = [foot.compute_pose(time_s) for foot in self.feet]
        clip = solve_lower_body(self.person, pelvis, feet)
        window = slice(margin, -margin)
        clip = Clip(GRID_RATE_HZ, clip.wxyz[window], clip.joints_m[window])
        return time_s[window], clip, pelvis.belt_acceleration_m_s2[window]


def generate(
    script: Sequence[Activity] | float,
    seed: int = 0,
    rate_hz: float = 60.0,
    style: Style | str = "normal",
    speed_m_s: float | None = None,
    height_m: float | None = None,
    trial: int = 0,
) -> Clip:
    """Return the motion without sensors. The arguments are those of `simulate`."""
    return sample_clip(GeneratedMotion(script, seed, style, speed_m_s, height_m, trial), rate_hz)
