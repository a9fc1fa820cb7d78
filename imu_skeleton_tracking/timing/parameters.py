"""Parameters of the sensor input."""

from dataclasses import dataclass

from imu_skeleton_tracking.declaration import declare_parameter
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.model.parameters import ModelParameters

_INPUT_NAMES = (*LOWER_BODY_WITH_TRUNK.segment_names, "all")


@dataclass(frozen=True)
class SensorParameters(ModelParameters):
    max_latency_s: float = declare_parameter(
        0.03,
        "How long a frame waits for a late sensor, plus one burst interval if samples arrive in "
        "bursts, and the longest lag that is corrected live.",
        within=(0.0, 1.5),
    )
    assignment: str = declare_parameter(
        "declared",
        "`declared`: each input is on the segment it is named after, which the walk must confirm. "
        "`auto`: the inputs are in any order, and the walk says which is where.",
        choices=("declared", "auto"),
    )
    acceleration_in_g: tuple[str, ...] = declare_parameter(
        (),
        "The inputs that give acceleration in g, by segment name, or `all`.",
        choices=_INPUT_NAMES,
    )
    angular_velocity_in_deg_s: tuple[str, ...] = declare_parameter(
        (),
        "The inputs that give angular velocity in deg/s, by segment name, or `all`.",
        choices=_INPUT_NAMES,
    )
