"""All parameters of the tracker and the calibrator, under flat names."""

from dataclasses import dataclass

from imu_skeleton_tracking.calibration.parameters import CalibrationParameters
from imu_skeleton_tracking.encoders.parameters import EncoderParameters
from imu_skeleton_tracking.estimation.parameters import TrackingParameters
from imu_skeleton_tracking.timing.parameters import SensorParameters


@dataclass(frozen=True)
class Parameters(EncoderParameters, TrackingParameters, CalibrationParameters, SensorParameters):
    """For example `Parameters(height_m=1.72)`. A value out of range raises `InputError`."""
