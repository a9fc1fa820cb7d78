"""The live tracker with a simulation's true mountings, without validation or calibration."""

import numpy as np

from imu_skeleton_tracking import SEGMENTS, Parameters, Tracker
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.model.dimensions import Dimensions

SENSOR_SETS = {
    "seven": SEGMENTS,
    "leg": ("thigh_l", "shank_l", "foot_l"),
    "knee": ("thigh_r", "shank_r"),
    "hips": ("pelvis", "thigh_r", "thigh_l"),
    "no feet": tuple(name for name in SEGMENTS if "foot" not in name),
    "no pelvis": SEGMENTS[1:],
    "no thighs": tuple(name for name in SEGMENTS if "thigh" not in name),
}


def create_tracker(
    mounting_wxyz, sensor_set="seven", mounting_std_rad=0.02, fixed_segments=frozenset(), **options
):
    parameters = Parameters(segments=SENSOR_SETS[sensor_set], publish_unverified=True, **options)
    unknown = [np.full(shape, np.nan) for shape in ((6, 2, 3), (6, 2, 3, 3), (7, 3))]
    covariance_rad2 = np.tile(mounting_std_rad**2 * np.eye(3), (7, 1, 1))
    tracker = Tracker(parameters)
    dimensions = Dimensions.from_height()
    tracker.load(Calibration(mounting_wxyz, covariance_rad2, *unknown, dimensions, fixed_segments))
    return tracker


def track_simulation(simulation, sensor_set="seven", **options):
    tracker = create_tracker(simulation.mounting_wxyz, sensor_set, **options)
    return tracker.update(simulation.checked_frames)
