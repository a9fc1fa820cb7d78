"""The state of the per-sample checks, as numpy records, so that a frame costs one kernel call."""

import enum

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.timing.frames import Condition


class SampleRejection(enum.IntEnum):
    """Why a sample is unusable."""

    NONE = 0
    ABSENT = 1
    REPEATED = 2
    NO_ACCELERATION = 3
    NO_ANGULAR_VELOCITY = 4
    OUT_OF_RANGE = 5
    OUTLIER = 6
    LATE = 7


class SignalFault(enum.IntEnum):
    """A fault that is detectable without a kinematic model."""

    NONE = 0
    LOW_ACCELERATION = 1
    HIGH_ACCELERATION = 2
    HIGH_ANGULAR_VELOCITY = 3
    ANGULAR_VELOCITY_AT_REST = 4
    ACCELEROMETER_SATURATION = 5
    GYROSCOPE_SATURATION = 6
    DUPLICATE = 7
    LOW_SAMPLE_RATE = 8
    REPEATED_SAMPLES = 9
    STUCK_AXIS = 10
    MULTIPLE_PUBLISHERS = 11
    ACCELEROMETER_DRIFT = 12


# A field of shape (2,) is for acceleration and angular velocity, and one of shape (6,) per axis.
SIGNAL_STATE = create_record_dtype(
    ("scale", "f8", (2,)),  # to SI units
    ("last_sample", "f8", (6,)),  # the last accepted one, in SI units
    ("sample_age_s", "f8"),
    ("unchanged_s", "f8", (2,)),
    ("healthy_s", "f8"),  # the time since it was last lost or had a signal fault
    # Exponential moving averages, and the sum of their weights, which rises from 0 to 1.
    ("mean", "f8", (6,)),
    ("mean_inertial_acceleration", "f8", (3,)),  # rotated with the gyroscope
    ("mean_norm", "f8", (2,)),
    ("mean_interval_s", "f8"),
    ("total_weight", "f8"),
    ("rest_s", "f8"),
    ("repeated_s", "f8"),  # the part of `sample_age_s` in which the last sample was repeated
    ("mean_hold_s", "f8"),  # in motion, the mean time for which a sample is repeated
    # Outliers: the last sample that passed the gate, and the steps up to it.
    ("reference_sample", "f8", (6,)),
    ("reference_age_s", "f8"),
    ("steps", "f8", (2, 2)),  # the last two, newest first; infinite across a gap
    ("step_interval_s", "f8"),  # of the newest
    ("envelope", "f8", (2,)),
    ("previous_envelope", "f8", (2,)),
    ("peak_rate_rad_s", "f8"),
    ("gated_sample", "f8", (6,)),  # the last one that was dropped, while `is_gated`
    ("gated_quantity", "i8"),
    ("quarantine_s", "f8"),  # the remaining time as LOST
    # Stuck axes: each axis's current run of equal values.
    ("run_length", "i8", (6,)),
    ("run_s", "f8", (6,)),
    ("run_start_sample", "f8", (6, 6)),
    ("quantization_step", "f8", (2,)),
    # Gravity: two low-pass stages, rotated with the gyroscope, and their weights.
    ("gravity_stages", "f8", (2, 3)),
    ("gravity_weights", "f8", (2,)),
    ("wrong_gravity_m_s2", "f8"),  # NaN unless the test has failed and not passed since
    ("stance_s", "f8"),
    ("stance_age_s", "f8"),
    # At rest: the acceleration's low-pass filtered magnitude, and its high-pass filtered change.
    ("magnitude_m_s2", "f8"),
    ("drift_m_s2", "f8"),
    # Saturation: the largest absolute value so far, and the current plateau near it.
    ("peak", "f8", (6,)),
    ("peak_count", "i8", (6,)),
    ("plateau_s", "f8", (6,)),
    ("plateau_length", "i8", (6,)),
    ("plateau_entry_slope", "f8", (6,)),
    ("duplicate_count", "i8"),  # consecutive samples that equal another input's
    ("fault_hold_s", "f8"),  # the remaining time for which `fault` is held
    ("blanking_s", "f8"),  # the remaining time as FAULTY after a change of the input mapping
    ("bin_sum", "f8", (6,)),  # of the samples in the history's current bin
    ("bin_count", "f8"),
    # For the notes: each event's first time, and the value that triggered it.
    ("fault_time_s", "f8", (len(SignalFault),)),
    ("fault_value", "f8", (len(SignalFault),)),
    ("clip_level", "f8", (2,)),
    ("first_dropout_s", "f8"),
    ("first_outlier_s", "f8"),
    ("dropout_count", "i8"),
    ("recent_dropout_count", "f8"),  # with exponential forgetting
    ("sample_count", "i8"),
    ("is_configured", "i1"),
    ("is_lost", "i1"),
    ("has_repetitions", "i1"),  # whether every sample was repeated for a while
    ("is_gated", "i1"),
    ("has_drift", "?"),
    ("was_drift_tested", "?"),
    ("is_stuck", "i1", (6,)),
    ("rejection", "i1"),  # of the current sample
    ("first_dropout_rejection", "i1"),
    ("last_dropout_rejection", "i1"),
    ("fault", "i1"),
    ("health", "i1"),  # the Condition according to the kinematic consistency checks
)


def create_signal_states(scales: Floats) -> np.ndarray:
    """Return (S,) of SIGNAL_STATE. `scales` (S, 2) convert the inputs to SI units."""
    sensors = np.zeros(len(scales), SIGNAL_STATE)
    sensors["scale"], sensors["sample_age_s"] = scales, np.inf
    sensors["is_configured"] = np.isfinite(scales).all(axis=1)
    sensors["last_sample"] = sensors["fault_time_s"] = sensors["first_dropout_s"] = np.nan
    sensors["wrong_gravity_m_s2"] = sensors["first_outlier_s"] = np.nan
    sensors["reference_age_s"] = sensors["stance_age_s"] = np.inf
    sensors["is_lost"] = True
    sensors["rejection"], sensors["health"] = SampleRejection.ABSENT, Condition.UNCONFIRMED
    return sensors
