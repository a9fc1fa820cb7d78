"""The gait detector's state for one foot, as one record, so that an update is one kernel call."""

from typing import Any

import numpy as np

UNKNOWN, STANCE, SWING = 0, 1, 2

FootRecord = Any  # one element of FOOT_DTYPE, whose fields a kernel reads as attributes

_INPUT_FIELDS = [
    ("segment", "i8"),  # index into the frames' samples, or NO_INDEX
    ("sample_time_s", "f8"),  # of the previous sample
]
_NAVIGATION_FIELDS = [
    ("wxyz", "f8", (4,)),  # IMU to a level frame of arbitrary heading
    ("position_m", "f8", (3,)),  # relative to the previous footprint
    ("velocity_m_s", "f8", (3,)),
    ("acceleration_m_s2", "f8", (3,)),  # in the level frame, without gravity
    ("gyroscope_rad_s", "f8", (3,)),  # the previous sample
    ("bias_rad_s", "f8", (3,)),
    ("gravity_m_s2", "f8"),  # as this accelerometer measures it
    ("covariance", "f8", (4, 4)),  # of position, velocity, tilt and bias, along any level axis
    ("activity_rad_s", "f8"),  # low-pass filtered sum of angular rate and weighted acceleration
    ("min_activity_rad_s", "f8"),  # its leaky minimum in this stance
    ("stationary_duration_s", "f8"),
    ("steady_force_m_s2", "f8"),  # the norm of the specific force, while that is constant
    ("steady_force_duration_s", "f8"),
    ("impact_age_s", "f8"),  # the time since the acceleration last jumped
]
_CONTACT_FIELDS = [
    ("contact_state", "i8"),  # UNKNOWN, STANCE or SWING
    ("contact_state_start_s", "f8"),
    ("pending_confirmations", "i8"),  # stances to confirm before `contact_state` is valid
    ("foot_flat_duration_s", "f8"),
    ("initial_foot_flat_duration_s", "f8"),  # its value when the filter was initialised
    ("is_stance_confirmed", "?"),  # whether foot-flat was detected in this stance
    ("heel_strike_s", "f8"),
    ("toe_off_s", "f8"),
    ("event_margin_m_s", "f8"),  # of the previous sample; the next event is its zero crossing
    ("peak_push_off_rate_rad_s", "f8"),  # since the foot was last flat
    ("push_off_end_s", "f8"),  # the last time at which the rate was near that peak
    ("landing_s", "f8"),  # when the swing speed fell below its threshold; NaN before that
    ("peak_swing_speed_m_s", "f8"),
    ("peak_swing_height_m", "f8"),
    ("footprint_m", "f8", (3,)),
    ("footprint_wxyz", "f8", (4,)),
    ("previous_footprint_wxyz", "f8", (4,)),
    ("is_displacement_valid", "?"),  # whether the path from the previous footprint has no gap
]
_CLEARANCE_FIELDS = [
    ("toe_m", "f8", (3,)),  # the point that the foot last rolled over, in the IMU's frame
    ("peak_level_speed_m_s", "f8"),
    ("clearance_m", "f8"),  # the toe's height at that peak
]
_PHASE_FIELDS = [
    ("cycle_start_s", "f8"),  # the heel strike that began this cycle
    ("cycle_toe_off_s", "f8"),
    ("stride_time_s", "f8"),  # of the last complete cycle
    ("stance_time_s", "f8"),  # of the last complete cycle
    ("stride_length_m", "f8"),  # of the last complete cycle, as estimated at heel strike
    ("is_periodic", "?"),  # whether the last complete cycle predicts this one
]
FOOT_DTYPE = np.dtype(
    _INPUT_FIELDS + _NAVIGATION_FIELDS + _CONTACT_FIELDS + _CLEARANCE_FIELDS + _PHASE_FIELDS,
    align=True,
)
