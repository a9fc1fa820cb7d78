"""Joint angles, time-normalized to the gait cycle and averaged over strides."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.cycles import Cycles
from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.model.kinds import JointKind, Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats


class MeanCycleOptions(NamedTuple):
    min_steady_stride_count: int = 2  # per foot with any stride; a standard deviation needs two


MEAN_CYCLE = MeanCycleOptions()


@dataclass(frozen=True)
class MeanCycle:
    """One angle over the strides in which it is never withheld."""

    joint_kind: JointKind
    axis: int
    side: Side  # of the joint
    stride_count: int
    toe_off_percent: float  # NaN without a foot sensor
    uncertainty_deg: float  # the standard deviation of the angle's error, on average
    mean_deg: Floats  # (CYCLE_POINT_COUNT,) from heel strike to heel strike
    std_deg: Floats  # between strides; NaN for one stride


def select_typical_strides(strides: Strides) -> Flags:
    """Select the steady strides, or all strides if a foot has too few steady ones."""
    counts = [strides.steady[strides.foot == foot].sum() for foot in np.unique(strides.foot)]
    return strides.steady | (min(counts, default=0) < MEAN_CYCLE.min_steady_stride_count)


def compute_mean_cycles(
    model: KinematicModel, stride_cycles: Cycles, is_selected: Flags, mean_angle_std_rad: Floats
) -> list[MeanCycle]:
    """Return a cycle for each angle that is given throughout a selected stride of its side.

    A joint on the midline uses the right foot's strides or, without any, the left foot's.
    """
    strides, cycles = stride_cycles.strides, []
    midline_foot = min(strides.foot[is_selected], default=Side.RIGHT)
    for index, curves_deg in enumerate(np.moveaxis(stride_cycles.angles_deg, -1, 0)):
        joint, axis = divmod(index, 3)
        side = model.segments[model.children[joint]].side
        rows = is_selected & (strides.foot == (midline_foot if side == Side.CENTER else side))
        rows &= np.isfinite(curves_deg).all(axis=1)
        if not len(curves_deg := curves_deg[rows]):
            continue
        cycles.append(
            MeanCycle(
                joint_kind=JointKind(model.joint_kinds[joint]),
                axis=axis,
                side=side,
                stride_count=len(curves_deg),
                toe_off_percent=100 * strides.stance_share[rows].mean(),
                uncertainty_deg=np.degrees(mean_angle_std_rad[index]),
                mean_deg=curves_deg.mean(axis=0),
                std_deg=curves_deg.std(axis=0, ddof=1)
                if len(curves_deg) > 1
                else curves_deg[0] * np.nan,
            )
        )
    return cycles
