"""The slow test: how far a sensor's lever arms have rotated from those of its first steps."""

from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, as_vec, cross


class CreepOptions(NamedTuple):
    reference_s: float = 8.0  # of motion, after which the reference follows only slowly
    reference_time_constant_s: float = 120.0
    prior_std_rad: float = 0.04  # against residuals that are taken as independent


CREEP = CreepOptions()


@kernel
def update_reference(residual: Record, dt_s: float) -> None:
    """Call while the joint moves."""
    residual.motion_duration_s += dt_s
    is_held = residual.motion_duration_s > CREEP.reference_s
    gain = dt_s / CREEP.reference_time_constant_s if is_held else 1.0
    reference_m = residual.reference_lever_arms_m
    for a in range(6):
        reference_m[a] += gain * (residual.next_lever_arms_m[a] - reference_m[a])


@kernel
def estimate_creep(monitor: Record, model: Record, imu: int, axis: Vec, prior_rad: float) -> float:
    """Return the least-squares rotation of a sensor about `axis`, a unit vector in its frame.

    It tends to `prior_rad` as far as the motion does not observe that rotation.
    """
    information = CREEP.prior_std_rad**-2
    score = information * prior_rad
    for index in range(len(model.joints)):
        joint, residual = model.joints[index], monitor.joints[index]
        if residual.is_valid and residual.is_evidence and imu in (joint.parent, joint.child):
            start, equations = 3 * (imu == joint.child), residual.recent_equations
            reference_m = residual.reference_lever_arms_m
            shift_m = cross(axis, as_vec(reference_m[start:]))
            for a in range(3):
                score -= shift_m[a] * equations[start + a, 6]
                for b in range(6):
                    score += shift_m[a] * equations[start + a, b] * reference_m[b]
                for b in range(3):
                    information += shift_m[a] * equations[start + a, start + b] * shift_m[b]
    return score / information
