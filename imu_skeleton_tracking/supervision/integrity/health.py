"""A sensor's health record: its state, and the statistics that the tests keep for it."""

from imu_skeleton_tracking.numerics.records import create_record_dtype

SLIP, DRIFT, UNSTEADY = range(3)

HEALTH = create_record_dtype(
    ("state", "i8"),  # as in `estimation.health_state`
    ("fault", "i8"),  # SLIP, DRIFT or UNSTEADY, once FAILED
    ("angle_rad", "f8"),
    ("onset_s", "f8"),
    ("duration_s", "f8"),  # in this state
    ("quiet_s", "f8"),  # since the last alarm
    ("deviation_sum_rad", "f8", (3,)),  # weighted, over the suspicion
    ("deviation_weight", "f8"),
    ("strength", "f8"),  # of the evidence, to isolate a fault among neighbours
    ("variance_ratio", "f8"),  # the smallest among its joints; 0 without one
    ("excess_ratio", "f8"),  # the largest among its joints, of the variance to its earlier value
    ("is_moving", "?"),
    ("motion_s", "f8"),  # from which its joints have learned, in this epoch
    ("was_tracked", "?"),
    ("is_returning", "?"),
    ("scatter", "f8"),  # the recent mean of the posture statistic
    ("last_deviation_rad", "f8", (3,)),  # the last that was large
    ("reversal_count", "f8"),  # of large deviations, recently
    ("excess_s", "f8"),  # the integral of the relative excess, on probation
)
