"""Each stride's joint angles, time-normalized to the gait cycle."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.gait.motion_sampler import MotionSampler
from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.numerics.array_types import Floats

CYCLE_POINT_COUNT = 101  # 0 to 100 % of the cycle


@dataclass(frozen=True)
class Cycles:
    """The A angles of both legs over each of N strides. A withheld value is NaN."""

    strides: Strides
    angle_names: tuple[str, ...]
    angles_deg: Floats  # (N, CYCLE_POINT_COUNT, A)

    def __len__(self) -> int:
        return len(self.strides)

    def columns(self) -> dict[str, np.ndarray]:
        """Return table columns, with a row for each point. `stride` indexes the stride table."""
        stride, percent = np.divmod(np.arange(self.angles_deg[..., 0].size), CYCLE_POINT_COUNT)
        stride_columns = self.strides.columns()
        angles_deg = self.angles_deg.reshape(len(stride), len(self.angle_names))
        return {
            "stride": stride,
            **{name: stride_columns[name][stride] for name in ("side", "steady")},
            "percent": percent,
            "time": compute_cycle_times_s(self.strides).ravel(),
            **dict(zip(self.angle_names, angles_deg.T, strict=True)),
        }


def compute_cycle_times_s(strides: Strides) -> Floats:
    """Return (N, CYCLE_POINT_COUNT) evenly spaced times from heel strike to heel strike."""
    return np.linspace(strides.heel_strike_s, strides.next_heel_strike_s, CYCLE_POINT_COUNT, axis=1)


def compute_cycles(sampler: MotionSampler, strides: Strides) -> Cycles:
    angles = sampler.interpolate(lambda motion: motion.angles_rad, compute_cycle_times_s(strides))
    return Cycles(strides, sampler.model.angle_names, np.degrees(angles, out=angles))
