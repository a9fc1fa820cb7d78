"""The state of the encoder fusion: one record, with an entry for each angle of the model."""

import enum
import functools

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.topology import create_topology
from imu_skeleton_tracking.numerics.records import create_record_dtype

HISTORY_LENGTH = 128
HISTORY_PERIOD_S = 0.0039  # the shortest spacing, so that the history spans at least 0.5 s
OFFSET, GAIN, LAG = range(3)  # the coefficients of a residual model


class EncoderHealth(enum.IntEnum):
    AGREEING = 0
    DISPUTED = 1  # the encoder or one of the IMUs is wrong, so the joint is withheld
    FAULTY = 2  # the encoder is wrong, and is ignored


class EncoderFault(enum.IntEnum):
    NONE = 0
    RANGE = 1
    JUMP = 2
    STUCK = 3
    SIGN = 4
    SCALE = 5
    OFFSET = 6


# `angle` indexes the model's angles. The time is on the frames' clock.
ENCODER_SAMPLE = create_record_dtype(("time_s", "f8"), ("angle", "i8"), ("position_rad", "f8"))

# residual = offset + gain * angle - lag * rate + noise
_RESIDUAL_MODEL = create_record_dtype(
    ("coefficients", "f8", (3,)),
    ("covariance", "f8", (3, 3)),
    ("regressors", "f8", (3,)),
    ("innovation_rad", "f8"),
    ("motion_variance_rad2", "f8"),  # of the noise at full activity
    ("motion_s", "f8"),  # behind that variance
)

# Time-weighted sums over a window of motion, of the IMUs' angle x and the encoder's position y.
_WINDOW = create_record_dtype(
    *((name, "f8") for name in ("duration_s", "x", "y", "xx", "xy", "yy", "min_rad", "max_rad")),
    ("innovation_rad_s", "f8"),
    ("innovation_rad2_s", "f8"),
    ("agreeing_s", "f8"),
    ("disputed_s", "f8"),
)

_ENCODER = create_record_dtype(
    ("is_present", "?"),  # it has sent a sample
    ("is_rigid", "?"),  # both sensors of its joint have fixed mountings
    ("is_initialized", "?"),  # the fields from `models` on are valid
    ("health", "i8"),
    ("fault", "i8"),  # the latest
    ("fault_s", "f8"),
    ("fault_value", "f8"),  # a position in rad, or the slope, for the message
    ("recalibration_count", "i8"),  # since it last agreed
    ("first_dispute_s", "f8"),
    ("withheld_s", "f8"),  # in total
    ("received_s", "f8"),
    ("compared_s", "f8"),
    ("changed_s", "f8"),
    ("position_rad", "f8"),  # these three are of the last comparison
    ("imu_angle_rad", "f8"),
    ("imu_rate_rad_s", "f8"),
    ("weight", "f8"),
    # About the encoder's own axis, and then the joint's two other axes.
    ("models", _RESIDUAL_MODEL, (3,)),
    ("prior_variance_rad2", "f8"),  # of the offset
    ("activity", "f8"),  # from 0 at rest to 1
    ("unmatched_rad", "f8"),  # the gyroscopes' rotation since the position last changed
    ("statistic", "f8"),  # above 1, the sample contradicts the model
    ("axis_statistic", "f8"),  # its part from the encoder's own axis
    ("error_rad2", "f8"),  # the sum of the squared innovations
    ("estimate_rad", "f8"),  # of the IMUs' error, if the encoder is exact
    ("mean_residual_rad", "f8"),
    ("initial_residual_rad", "f8"),
    ("mean_duration_s", "f8"),
    ("is_verified", "?"),  # it has followed a motion of the joint
    ("window", _WINDOW),
    ("unrelated_count", "i8"),  # these three count consecutive windows
    ("agreeing_count", "i8"),
    ("offset_count", "i8"),
    ("onset_s", "f8"),  # of the dispute
    ("quiet_s", "f8"),
    ("dispute_mean_rad", "f8"),  # the innovation, low-pass filtered
    ("is_isolated", "?"),  # the other encoders have been consulted
    ("is_suspect", "i1", (2,)),  # the parent's sensor, and the child's
    ("imu_fault_s", "f8", (2,)),  # for how long the IMUs' own tests have withheld each
)


@functools.cache
def create_fusion_dtype(model: KinematicModel) -> np.dtype:
    angle_count = len(model.angle_names)
    return create_record_dtype(
        ("encoders", _ENCODER, (angle_count,)),
        ("history_time_s", "f8", (HISTORY_LENGTH,)),  # a ring buffer of the IMUs' output
        ("history_angles_rad", "f8", (HISTORY_LENGTH, angle_count)),
        ("history_rates_rad_s", "f8", (HISTORY_LENGTH, angle_count)),
        ("history_count", "i8"),
        ("angles_rad", "f8", (3,)),  # one joint's, interpolated
        ("time_s", "f8"),
        ("is_withheld", "i1", (model.segment_count,)),
        ("is_in_subtree", "i1", (model.segment_count,)),
        ("misalignment_rad", "f8"),
        ("min_zero_std_rad", "f8"),
        ("is_offline", "?"),
        ("model", create_topology(model).dtype),
    )
