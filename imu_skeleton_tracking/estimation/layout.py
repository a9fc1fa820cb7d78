"""The filter's state layout: one record, so a kernel takes one argument and a copy is a snapshot.

Every size derives from the kinematic model. numba compiles and caches per record dtype.
"""

import enum
import functools

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.topology import create_topology
from imu_skeleton_tracking.numerics.records import create_record_dtype

# The error state. Per IMU, at `imu.offset`: position, velocity and orientation in the world frame,
# then the two biases. After all IMUs, from `lever_arm_start` on, two lever arms per joint.
POSITION, VELOCITY, ORIENTATION, GYROSCOPE_BIAS, ACCELEROMETER_BIAS, IMU_SIZE = range(0, 18, 3)
VECTOR_WIDTH = 16  # the covariance is padded to whole vector registers
GAIN_BATCH_SIZE = 4  # rows that the covariance downdate takes at once

# Every frame is integrated. The covariance and the corrections run at this period, on means.
CORRECTION_PERIOD_S = 0.04
# What changes slowly is measured only at every third correction, with three times the weight.
SLOW_DECIMATION = 3

UNIFORM_ANGLE_VARIANCE_RAD2 = np.pi**2 / 3  # of an angle about which nothing is known

_MAX_JACOBIAN_BLOCKS = 6  # three-vectors of the state that one measurement row depends on


class Link(enum.IntEnum):
    """How a joint's relative heading is known."""

    NONE = 0  # the joint is not in the filter
    ASSUMED = 1  # from stored mountings, at rest
    MEASURED = 2  # from motion


_VECTOR, _MATRIX = ("f8", (3,)), ("f8", (3, 3))

# One IMU's preintegration since the last correction. `close_interval` turns sums into means.
_INTERVAL = create_record_dtype(
    ("position_m", *_VECTOR),
    ("velocity_m_s", *_VECTOR),
    ("R", *_MATRIX),  # IMU to world
    ("R_dot", *_MATRIX),
    ("specific_force_m_s2", *_VECTOR),  # in the world frame
    ("rate_rad_s", *_VECTOR),  # in the IMU's frame, less the bias
    ("peak_rate_rad_s", "f8"),
    ("peak_acceleration_m_s2", "f8"),
    ("velocity_variance", "f8"),  # of the integration error
    ("orientation_variance", "f8"),
)

_IMU = create_record_dtype(
    ("wxyz", "f8", (4,)),  # IMU to world
    ("position_m", *_VECTOR),
    ("velocity_m_s", *_VECTOR),
    ("gyroscope_bias", *_VECTOR),
    ("accelerometer_bias", *_VECTOR),
    ("sample", "f8", (6,)),  # the latest
    ("hold_s", "f8"),  # for how long `sample` has been held across a gap
    ("usable_since_s", "f8"),  # inf while lost or faulty
    ("low_pass_sample", "f8", (6,)),
    ("rate_mean_square", "f8"),  # rad²/s²
    ("rest_s", "f8"),
    ("bias_averaging_s", "f8"),  # seconds of rest behind the bias, while untracked
    ("flat_s", "f8"),  # for how long a foot has been flat, or a shank as steady
    ("since_zupt_s", "f8"),
    ("floor_height_m", "f8"),  # of a foot on a level floor; NaN before its first contact
    ("offset", "i8"),  # in the error state
    ("group", "i8"),  # sensors with one heading and origin share the index of their first
    ("initialization_count", "i8"),
    ("is_active", "?"),  # if not, it has no states and is never tracked
    ("had_fault", "?"),
    ("has_contact", "?"),  # of a foot that is flat on the ground
    ("is_in_stance", "?"),  # of the lowest tracked segment of a leg that is on the ground
    ("has_mounting", "?"),
    ("is_rigid", "?"),  # on a rigid link, with a fixed mounting
    ("mounting_wxyz", "f8", (4,)),
    ("sole_points_m", "f8", (2, 3)),  # a foot's heel and toe in the IMU's frame
)

# The fields of `TrackingParameters` that kernels read.
PARAMETER_NAMES = (
    "accelerometer_noise",
    "gyroscope_noise",
    "joint_position_noise",
    "joint_velocity_noise",
    "zero_velocity_noise",
    "knee_axis_noise",
    "level_floor",
    "height_m",
)

# One scalar measurement with a sparse Jacobian.
ROW = create_record_dtype(
    ("residual", "f8"),  # measured less predicted
    ("variance", "f8"),
    ("block_count", "i8"),
    ("block_offsets", "i8", (_MAX_JACOBIAN_BLOCKS,)),
    ("blocks", "f8", (_MAX_JACOBIAN_BLOCKS, 3)),
    # Set by the update.
    ("normalized_innovation", "f8"),
    ("inverse_std", "f8"),  # of the innovation
)


def compute_padded_size(model: KinematicModel) -> int:
    size = IMU_SIZE * model.segment_count + 6 * model.joint_count
    return -(-size // VECTOR_WIDTH) * VECTOR_WIDTH


def compute_row_capacity(model: KinematicModel) -> int:
    """Return an upper bound on the measurement rows of one correction."""
    per_segment = 3 + 1  # velocity prior, zero rate
    per_joint = 6 + 1 + 6  # coincidence, parallel axes, and the larger of the lever-arm priors
    per_leg = 3 + 1  # zero velocity, floor height
    leg_count = max(len(model.feet), len(model.knees))
    return per_segment * model.segment_count + per_joint * model.joint_count + per_leg * leg_count


@functools.cache
def create_filter_dtype(model: KinematicModel) -> np.dtype:
    size, row_capacity = compute_padded_size(model), compute_row_capacity(model)
    return create_record_dtype(
        ("covariance", "f8", (size, size)),
        # Per row, P Hᵀ over the innovation's standard deviation.
        ("gains", "f8", (row_capacity + GAIN_BATCH_SIZE, size)),
        ("correction", "f8", (size,)),
        ("scratch", "f8", (GAIN_BATCH_SIZE,)),
        ("lever_arms_m", "f8", (model.joint_count, 2, 3)),
        ("lever_arm_prior_m", "f8", (model.joint_count, 2, 3)),
        ("lever_arm_offsets", "i8", (model.joint_count, 2)),  # in the error state, or NO_INDEX
        ("lever_arm_start", "i8"),
        ("size", "i8"),  # of the state in use: `lever_arm_start` while the lever arms are fixed
        ("has_lever_arm_prior", "i8"),  # cleared once it is applied
        ("has_length_prior", "i8"),
        ("links", "i8", (model.joint_count,)),
        ("time_s", "f8"),
        ("interval_s", "f8"),
        ("last_interval_s", "f8"),
        ("row_count", "i8"),
        ("correction_count", "i8"),
        ("imus", _IMU, (model.segment_count,)),
        ("intervals", _INTERVAL, (model.segment_count,)),
        ("rows", ROW, (row_capacity,)),
        ("parameters", [(name, "f8") for name in PARAMETER_NAMES]),
        ("model", create_topology(model).dtype),
    )


@functools.cache
def create_frame_dtype(model: KinematicModel) -> np.dtype:
    """A *frame record*: one frame's input to the filter, and its output."""
    count = model.segment_count
    return create_record_dtype(
        ("time_s", "f8"),
        ("samples", "f8", (count, 6)),
        ("wxyz", "f8", (count, 4)),
        ("position_m", "f8", (count, 3)),
        ("velocity_m_s", "f8", (count, 3)),
        ("rate_rad_s", "f8", (count, 3)),
        # Of the child's orientation error less the parent's, in the world frame.
        ("joint_covariance_rad2", "f8", (model.joint_count, 3, 3)),
        ("initialization_count", "i4", (count,)),
        ("condition", "i1", (count,)),
        ("group", "i1", (count,)),
        ("links", "i1", (model.joint_count,)),
        ("has_contact", "i1", (count,)),
        ("is_in_stance", "i1", (count,)),
        ("is_at_rest", "i1", (count,)),
        ("health_state", "i1", (count,)),  # as in `health_state`
        ("is_corrected", "?"),
    )
