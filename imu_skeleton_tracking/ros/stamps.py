"""Conversion between ROS stamps and the core's time in seconds."""

from builtin_interfaces.msg import Time

from imu_skeleton_tracking.io.cdr import NANOSECONDS

# The year 2001. A clock that reads less counts from a boot or from a simulation's start.
MIN_UNIX_TIME_S = 1_000_000_000


class TimeBase:
    """Seconds since `origin_s`. As Unix time, a float64 would lose nanosecond precision."""

    def __init__(self, origin_s: int = 0) -> None:
        self.origin_s = origin_s

    def to_seconds(self, stamp: Time) -> float:
        return float((stamp.sec - self.origin_s) + stamp.nanosec * 1e-9)

    def to_nanoseconds(self, time_s: float) -> int:
        return self.origin_s * NANOSECONDS + round(time_s * 1e9)

    def to_stamp(self, time_s: float) -> Time:
        seconds, nanoseconds = divmod(self.to_nanoseconds(time_s), NANOSECONDS)
        return Time(sec=seconds, nanosec=nanoseconds)


def get_stamp_ns(stamp: Time) -> int:
    return int(stamp.sec * NANOSECONDS + stamp.nanosec)
