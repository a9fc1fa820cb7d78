"""Parameters of the calibration."""

from dataclasses import dataclass

from imu_skeleton_tracking.declaration import declare_parameter
from imu_skeleton_tracking.model.parameters import ModelParameters

METHODS = ("fused", "baseline")


@dataclass(frozen=True)
class CalibrationParameters(ModelParameters):
    method: str = declare_parameter(
        "fused",
        "`fused`: the network and physical evidence together. `baseline`: the published method. "
        "Give both nodes the same.",
        choices=METHODS,
    )
    weights: str = declare_parameter(
        "", "A weights file from `imu-skeleton train`. Empty takes the method's shipped weights."
    )
