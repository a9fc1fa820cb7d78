"""Parameters of the tracker, in physical units that do not depend on the sample rate."""

from dataclasses import dataclass

from imu_skeleton_tracking.declaration import Declared, declare_parameter


@dataclass(frozen=True)
class TrackingParameters(Declared):
    height_m: float = declare_parameter(
        0.0, "The wearer's height, as a prior on bone lengths. 0 is unknown.", within=(0.8, 2.4)
    )
    angle_zero: str = declare_parameter(
        "anatomical",
        "`anatomical` takes the segments' frames from the joint centres. With `standing`, every "
        "angle is zero in the wearer's quiet standing, and none is given without that pose.",
        choices=("anatomical", "standing"),
    )
    publish_unverified: bool = declare_parameter(
        False,
        "Live, give segments whose loaded mounting motion has yet to confirm. A sensor that sits "
        "differently than in the file then gives wrong angles until the wearer moves.",
    )
    publish_uncalibrated: bool = declare_parameter(
        False,
        "Give segments with identity mountings until they are calibrated, as the paper does. "
        "Those angles are wrong: never use this with a motor.",
    )
    level_floor: bool = declare_parameter(
        False,
        "The floor is level: take every step for a level one, and not only those that look so. "
        "Wrong on stairs and slopes.",
    )
    blend_rate_rad_s: float = declare_parameter(
        0.05, "How fast a better mounting replaces the one in use.", within=(0.001, 1.0)
    )
    skin_twist_share: float = declare_parameter(
        0.4,
        "The share of the sensors' rotation at a straight knee that `fused` takes for skin "
        "twisting about the bones. 0 gives knee rotation as the sensors show it.",
        within=(0.0, 1.0),
    )
    converged_radius_m: float = declare_parameter(
        0.05,
        "Joint centres are fixed once the 99 % region of each is within this radius. 0 never fixes "
        "them.",
        within=(0.0, 0.2),
    )
    accelerometer_noise: float = declare_parameter(
        0.03, "Accelerometer noise density, m/s²/√Hz, with model errors.", within=(1e-3, 1.0)
    )
    gyroscope_noise: float = declare_parameter(
        0.002, "Gyroscope noise density, rad/s/√Hz, with model errors.", within=(1e-4, 0.1)
    )
    joint_position_noise: float = declare_parameter(
        0.003, "How far a joint's two sides may part, m/√Hz.", within=(1e-4, 0.1)
    )
    joint_velocity_noise: float = declare_parameter(
        0.03, "How fast a joint's two sides may part, m/s/√Hz.", within=(1e-3, 1.0)
    )
    zero_velocity_noise: float = declare_parameter(
        0.002, "How fast a foot that is flat on the ground may move, m/s/√Hz.", within=(1e-4, 0.1)
    )
    knee_axis_noise: float = declare_parameter(
        0.04, "How far the thigh's and the shank's Y axes may part, rad/√Hz.", within=(1e-3, 10.0)
    )
