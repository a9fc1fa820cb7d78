"""Soft-tissue compensation: skin twists about thigh and shank as much as the knee itself rotates.

A fraction of the rotation that the sensors show at a knee is removed from each of the two
segments, as a rotation about its own bone. Both bone axes stay where they are.
"""

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    LEFT,
    UP,
    add,
    as_quat,
    as_vec,
    cross,
    dot,
    from_yaw,
    inverse,
    multiply,
    rotate,
    scale,
    store,
)


@kernel
def remove_skin_twist(state: Record, thigh: int, shank: int) -> None:
    """Change `state.wxyz` and `state.rate_rad_s` of the two segments, which are in one frame."""
    thigh_q, shank_q = as_quat(state.wxyz[thigh]), as_quat(state.wxyz[shank])
    thigh_y, shank_y = rotate(thigh_q, LEFT), rotate(shank_q, LEFT)
    thigh_y_rate = rotate(thigh_q, cross(as_vec(state.rate_rad_s[thigh]), LEFT))
    shank_y_rate = rotate(shank_q, cross(as_vec(state.rate_rad_s[shank]), LEFT))
    twist = cross(thigh_y, shank_y)
    twist_rate = add(cross(thigh_y_rate, shank_y), cross(thigh_y, shank_y_rate))
    half_fraction = state.skin_twist_fraction / 2
    for segment, weight in ((thigh, half_fraction), (shank, -half_fraction)):
        q, rate = as_quat(state.wxyz[segment]), as_vec(state.rate_rad_s[segment])
        bone, bone_rate = rotate(q, UP), rotate(q, cross(rate, UP))
        correction = from_yaw(weight * dot(twist, bone))
        correction_rate = weight * (dot(twist_rate, bone) + dot(twist, bone_rate))
        store(state.wxyz[segment], multiply(q, correction))
        rate = add(rotate(inverse(correction), rate), scale(UP, correction_rate))
        store(state.rate_rad_s[segment], rate)
