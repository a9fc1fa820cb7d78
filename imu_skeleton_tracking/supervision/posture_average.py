"""Each sensor's posture in walking, averaged over a stride, and its long-term baseline.

Three things are fixed in a sensor's frame while gait and mounting stay the same: the vertical, the
swing axis, and its rotation relative to its neighbours.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.estimation.motion_detection.walking_detector import compute_level_rate
from imu_skeleton_tracking.model.kinds import SegmentKind, Side
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    UP,
    ZERO,
    Mat,
    Vec,
    add,
    as_mat,
    as_quat,
    as_vec,
    cross,
    dot,
    inverse,
    matvec,
    multiply,
    norm,
    rotate,
    scale,
    store,
    store_mat,
    to_matrix,
)


class AverageOptions(NamedTuple):
    stage_time_constant_s: float = 0.4  # three stages leave a fifteenth of a stride's ripple
    settling_s: float = 1.3
    baseline_s: float = 6.0  # are averaged, after which the baseline follows only slowly
    baseline_time_constant_s: float = 100.0
    flat_rate_rad_s: float = 0.4  # at which a foot in contact has half the weight
    min_flat_weight: float = 0.02  # the mean weight below which a foot has no recent stance


POSTURE = AverageOptions()
_STAGE_COUNT = 3

# A matrix and a vector (4, 3), low-pass filtered. For a sensor: ω ωᵀ of its swing, and the
# vertical. For a joint: the child's rotation in the parent.
AVERAGE = create_record_dtype(
    ("stages", "f8", (_STAGE_COUNT, 4, 3)),
    ("baseline", "f8", (4, 3)),
    ("duration_s", "f8"),
    ("baseline_duration_s", "f8"),
)


@kernel
def _apply_low_pass(values: Floats, target: Floats, gain: float) -> None:
    for row in range(4):
        for column in range(3):
            values[row, column] += gain * (target[row, column] - values[row, column])


@kernel
def _add_sample(average: Record, sample: Floats, dt_s: float) -> None:
    average.duration_s += dt_s
    gain = dt_s / min(POSTURE.stage_time_constant_s, average.duration_s)
    _apply_low_pass(average.stages[0], sample, gain)
    for stage in range(1, _STAGE_COUNT):
        _apply_low_pass(average.stages[stage], average.stages[stage - 1], gain)


@kernel
def has_vertical(average: Record) -> bool:
    """Test a sensor's average. A foot has none without stance, as on a pedal."""
    return norm(as_vec(average.stages[_STAGE_COUNT - 1, 3])) > POSTURE.min_flat_weight


@kernel
def estimate_ripple(average: Record) -> float:
    """Return the amplitude of a thigh's or shank's swing that the low-pass filter lets through.

    The swing is taken for a sinusoid. Its variance shortens the mean vertical, and its angular
    frequency follows from the mean square rate.
    """
    baseline = average.baseline
    variance_rad2 = max(2 * (1 - norm(as_vec(baseline[3]))), 1e-9)
    frequency_rad2_s2 = (baseline[0, 0] + baseline[1, 1] + baseline[2, 2]) / variance_rad2
    attenuation = (1 + frequency_rad2_s2 * POSTURE.stage_time_constant_s**2) ** (_STAGE_COUNT / 2)
    return float(math.sqrt(2 * variance_rad2) / attenuation)


@kernel
def update_baseline(average: Record, dt_s: float) -> None:
    if average.duration_s > POSTURE.settling_s:
        average.baseline_duration_s += dt_s
        is_held = average.baseline_duration_s > POSTURE.baseline_s
        gain = dt_s / (POSTURE.baseline_time_constant_s if is_held else average.baseline_duration_s)
        _apply_low_pass(average.baseline[:], average.stages[_STAGE_COUNT - 1], gain)


@kernel
def _compute_foot_flat_weight(frame: Record, imu: int) -> float:
    """A foot's mean tilt changes with the speed and the gait, but its tilt in stance does not."""
    ratio = norm(as_vec(frame.rate_rad_s[imu])) / POSTURE.flat_rate_rad_s
    return float(frame.has_contact[imu] / (1 + ratio**4))


@kernel
def update_averages(detector: Record, model: Record, frame: Record, dt_s: float) -> None:
    """Add a frame record to the averages `detector.sensors` and `detector.joints`."""
    sample = detector.scratch[:]
    for imu in range(len(model.segments)):
        if frame.group[imu] == UNTRACKED:
            detector.sensors[imu].duration_s = 0.0
            continue
        to_imu = inverse(as_quat(frame.wxyz[imu]))
        store_mat(sample, (ZERO, ZERO, ZERO))
        is_foot = model.segments[imu].kind == SegmentKind.FOOT
        weight = _compute_foot_flat_weight(frame, imu) if is_foot else 1.0
        store(sample[3], scale(rotate(to_imu, UP), weight))
        # A central segment has no swing of its own, so it takes that of the legs in its group.
        is_central = model.segments[imu].side == Side.CENTER
        for source in range(len(model.segments)):
            is_in_group = is_central and frame.group[source] == frame.group[imu]
            if model.segments[source].side != Side.CENTER and (source == imu or is_in_group):
                rate = rotate(to_imu, compute_level_rate(frame, source))
                for row in range(3):
                    store(sample[row], add(as_vec(sample[row]), scale(rate, rate[row])))
        _add_sample(detector.sensors[imu], sample, dt_s)
    for index in range(len(model.joints)):
        if frame.links[index] == Link.MEASURED:
            joint = model.joints[index]
            parent, child = as_quat(frame.wxyz[joint.parent]), as_quat(frame.wxyz[joint.child])
            store_mat(sample, to_matrix(multiply(inverse(parent), child)))
            _add_sample(detector.joints[index], sample, dt_s)
        else:
            detector.joints[index].duration_s = 0.0


@kernel
def _compute_triad(up: Vec, lateral: Vec) -> Mat:
    """Return the rows forward, lateral and up."""
    up = scale(up, 1 / norm(up))
    forward = cross(lateral, up)
    forward = scale(forward, 1 / (norm(forward) + 1e-12))
    return forward, cross(up, forward), up


@kernel
def _compute_swing_heading(values: Floats, lateral: Vec) -> float:
    """Return the angle about the vertical from `lateral` to the swing axis, within ±90°."""
    x, y, _ = _compute_triad(as_vec(values[3]), lateral)
    along, across = matvec(as_mat(values), y), matvec(as_mat(values), x)
    return -math.atan2(2 * dot(x, along), dot(y, along) - dot(x, across)) / 2


@kernel
def compute_sensor_deviation(average: Record, lateral: Vec) -> Vec:
    """Return roll, pitch and twist from the baseline, of a sensor whose Y axis is `lateral`."""
    current, baseline = average.stages[_STAGE_COUNT - 1], average.baseline[:]
    x, y, z = matvec(_compute_triad(as_vec(baseline[3]), lateral), as_vec(current[3]))
    tilt = math.atan2(math.hypot(x, y), z) / (math.hypot(x, y) + 1e-12)
    twist = _compute_swing_heading(baseline, lateral) - _compute_swing_heading(current, lateral)
    return y * tilt, -x * tilt, (twist + math.pi / 2) % math.pi - math.pi / 2


@kernel
def compute_joint_twist(average: Record, parent_up: Vec, child_lateral: Vec) -> float:
    """Return the child's rotation from the baseline, against the parent about the vertical."""
    x, y, _ = _compute_triad(parent_up, matvec(as_mat(average.baseline[:]), child_lateral))
    current = matvec(as_mat(average.stages[_STAGE_COUNT - 1]), child_lateral)
    return math.atan2(-dot(current, x), dot(current, y))
