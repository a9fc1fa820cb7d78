"""Holds the skeleton on the floor where steps are level, and keeps stairs and ramps.

Each *footfall*, one stance of one leg, is classified by its rise since that leg's last footfall
and by the slope of the sole. Only a level one corrects the height. The filter is not involved, so
a misclassification cannot change a joint angle.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.strapdown import accumulate
from imu_skeleton_tracking.model.kinds import SegmentKind, Side, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    UP,
    ZERO,
    Vec,
    add,
    as_quat,
    as_vec,
    rotate,
    scale,
    store,
    sub,
)


class FloorOptions(NamedTuple):
    """Chosen on real level walks, and on simulated stairs and ramps."""

    max_footfall_s: float = 0.5  # a longer stance is split
    min_stride_m: float = 0.2  # below this, the foot has stayed where it was
    # A lesser rise than `_MAX_LEVEL_RISE_M` is a ramp's if it and the sole both exceed this slope.
    min_ramp_slope: float = math.tan(math.radians(1.5))
    min_ramp_rise_m: float = 0.035
    # Without footfalls for longer than a stride, the height diverges and the tolerance grows.
    max_stride_s: float = 1.5
    divergence_m_s2: float = 0.12
    # So it does while the lever arms converge, after an initialisation.
    settling_s: float = 3.0
    settling_rise_m: float = 0.08
    # In units of `_MAX_LEVEL_RISE_M`: how far from the floor a level stride is on a new one, after
    # a stride that was not level, and after any.
    new_floor_distances: tuple[float, float] = (2.0, 4.0)
    gain: float = 0.8  # per footfall; the two legs disagree by a centimetre or two
    time_constant_s: float = 0.5  # with which the published height follows a correction
    max_speed_m_s: float = 0.5


OPTIONS = FloorOptions()
# The rise that the filter may show in a level stride, by the leg's lowest segment with a sensor.
_MAX_LEVEL_RISE_M = tabulate_by_kind({SegmentKind.FOOT: 0.06, SegmentKind.SHANK: 0.1}, default=0.2)

FOOTFALL = create_record_dtype(
    ("duration_s", "f8"),  # of the present footfall, over which the next two are integrated
    ("point_integral_m_s", "f8", (3,)),
    ("normal_integral_s", "f8", (3,)),
    ("previous_point_m", "f8", (3,)),  # without the height correction
    ("since_previous_s", "f8"),
    ("has_previous", "i8"),
    ("is_off_floor", "i8"),  # whether the last stride was not level
)


@kernel
def compute_sole_point(state: Record, pose: Record, segment: int) -> Vec:
    """Return the world point under a leg segment, with the segments below it upright; or NaN."""
    q, origin_m = as_quat(pose.wxyz[segment]), as_vec(pose.position_m[segment])
    if state.model.segments[segment].kind == SegmentKind.FOOT:
        heel_m, toe_m = rotate(q, as_vec(state.heel_m)), rotate(q, as_vec(state.toe_m))
        return add(origin_m, scale(UP, min(heel_m[2], toe_m[2])))
    point_m, distal = add(origin_m, scale(UP, state.heel_m[2])), segment
    for index in range(len(state.model.joints)):
        joint = state.model.joints[index]
        if joint.parent == distal:
            offset_m = as_vec(state.offsets_m[joint.child])
            point_m = add(point_m, rotate(q, offset_m) if distal == segment else offset_m)
            distal = joint.child
    return point_m


@kernel
def update_floor(state: Record, frame: Record, pose: Record, dt_s: float) -> None:
    """Update `state.height_correction_m` from a pose that was written with the present one."""
    to_uncorrected_m = sub(as_vec(state.pending_correction_m), scale(UP, state.height_correction_m))
    group = UNTRACKED  # of the first tracked leg; another group's height is only nominal
    for segment in range(len(state.footfalls)):
        if state.model.segments[segment].side == Side.CENTER:
            continue
        group = frame.group[segment] if group == UNTRACKED else group
        footfall = state.footfalls[segment]
        footfall.since_previous_s += dt_s
        is_in_stance = frame.is_in_stance[segment] != 0 and frame.group[segment] == group
        if is_in_stance:
            point_m = add(compute_sole_point(state, pose, segment), to_uncorrected_m)
            is_in_stance = state.has_mounting[segment] != 0 and not math.isnan(point_m[2])
        if is_in_stance:
            footfall.duration_s += dt_s
            accumulate(footfall.point_integral_m_s, point_m, dt_s)
            accumulate(footfall.normal_integral_s, rotate(as_quat(pose.wxyz[segment]), UP), dt_s)
        if footfall.duration_s > (OPTIONS.max_footfall_s if is_in_stance else 0.0):
            _complete_footfall(state, footfall, state.model.segments[segment].kind)
    speed_m_s = (
        state.target_height_correction_m - state.height_correction_m
    ) / OPTIONS.time_constant_s
    speed_m_s = min(max(speed_m_s, -OPTIONS.max_speed_m_s), OPTIONS.max_speed_m_s)
    state.height_correction_m += speed_m_s * dt_s


@kernel
def _is_ramp(stride_m: Vec, normal: Vec) -> bool:
    """Test whether the slope of a sole with this `normal` confirms a stride's rise."""
    slope_rise_m = -(normal[0] * stride_m[0] + normal[1] * stride_m[1]) / normal[2]
    min_rise_m = math.hypot(stride_m[0], stride_m[1]) * OPTIONS.min_ramp_slope
    has_slope = slope_rise_m * stride_m[2] > 0 and abs(slope_rise_m) > min_rise_m
    return has_slope and abs(stride_m[2]) > max(min_rise_m, OPTIONS.min_ramp_rise_m)


@kernel
def _classify_footfall(state: Record, footfall: Record, kind: int, point_m: Vec) -> None:
    """Set `footfall.is_off_floor`. The first level stride at a new height moves the floor."""
    stride_m = sub(point_m, as_vec(footfall.previous_point_m))
    gap_s = max(footfall.since_previous_s - OPTIONS.max_stride_s, 0.0) * footfall.has_previous
    max_rise_m = _MAX_LEVEL_RISE_M[kind] + OPTIONS.divergence_m_s2 * gap_s**2
    max_rise_m += OPTIONS.settling_rise_m * (state.reference_age_s < OPTIONS.settling_s)
    height_m = point_m[2] + state.target_height_correction_m
    distance = abs(height_m - state.floor_height_m) / max_rise_m
    near, far = OPTIONS.new_floor_distances
    if not footfall.has_previous:
        footfall.is_off_floor = distance > near
    elif abs(stride_m[2]) > max_rise_m:
        footfall.is_off_floor = True
    elif math.hypot(stride_m[0], stride_m[1]) < OPTIONS.min_stride_m:
        footfall.is_off_floor = footfall.is_off_floor != 0 or distance > near
    elif kind == SegmentKind.FOOT and _is_ramp(stride_m, as_vec(footfall.normal_integral_s)):
        footfall.is_off_floor = True
    else:
        if distance > (near if footfall.is_off_floor else far):
            state.floor_height_m = height_m
        footfall.is_off_floor = False


@kernel
def _complete_footfall(state: Record, footfall: Record, kind: int) -> None:
    """The first footfall of all is on the floor, and with `level_floor` every one is."""
    point_m = scale(as_vec(footfall.point_integral_m_s), 1 / footfall.duration_s)
    if state.has_footfall and not state.is_floor_level:
        _classify_footfall(state, footfall, kind, point_m)
    if not footfall.is_off_floor:
        error_m = state.floor_height_m - point_m[2] - state.target_height_correction_m
        state.target_height_correction_m += error_m * (OPTIONS.gain if state.has_footfall else 1.0)
    state.has_footfall = footfall.has_previous = True
    footfall.duration_s = footfall.since_previous_s = 0.0
    store(footfall.previous_point_m, point_m)
    store(footfall.point_integral_m_s, ZERO)
    store(footfall.normal_integral_s, ZERO)
