"""The tracker's output to the calibrator."""

from dataclasses import dataclass

from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints

UNTRACKED = -1  # the `group` of a sensor that is not in the filter


@dataclass(frozen=True)
class ChainState:
    """N samples of S sensors at about 25 Hz, and the latest estimate of their J joints."""

    time_s: Floats  # (N,)
    imu_wxyz: Floats  # (N, S, 4) IMU to world
    imu_position_m: Floats  # (N, S, 3) in the world
    angular_velocity_rad_s: Floats  # (N, S, 3) in the IMU's frame, less the bias
    contact: Flags  # (N, S) a foot that is flat and still on the ground
    rest: Flags  # (N, S) a sensor that has not moved for a while
    joint_position_m: Floats  # (J, 2, 3) each joint in its parent's and its child's IMU frame
    joint_covariance_m2: Floats  # (6 J, 6 J) of `joint_position_m`, flattened
    epoch: Ints  # (S,)
    # (S,) sensors with one number share a heading and an origin. Of an UNTRACKED sensor only the
    # tilt is known, and only where it is at rest.
    group: Ints
