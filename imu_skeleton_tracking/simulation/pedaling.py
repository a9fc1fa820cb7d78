"""Pedalling in any posture from upright to supine, by planar two-link inverse kinematics."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import exp, from_axis_angle, multiply
from imu_skeleton_tracking.simulation.clip import Clip, create_clip


class PedalingOptions(NamedTuple):
    """Ranges of uniform distributions."""

    rate_hz: float = 100.0
    height_range_m: tuple[float, float] = (1.5, 1.95)
    cadence_range_hz: tuple[float, float] = (0.35, 1.7)
    reverse_probability: float = 0.1
    crank_length_range: tuple[float, float] = (0.1, 0.22)  # over the leg's length
    max_reach_range: tuple[float, float] = (0.82, 0.99)  # from hip to ankle, over the leg's length
    crank_direction_range_deg: tuple[float, float] = (
        5.0,
        105.0,
    )  # forward of the downward vertical
    hip_opening_range_deg: tuple[float, float] = (10.0, 65.0)  # pelvis pitch plus that direction
    ankle_range_deg: tuple[float, float] = (-25.0, 20.0)  # the mean dorsiflexion
    max_sway_deg: float = 3.0  # of each segment, about each axis


PEDALING = PedalingOptions()


def generate_pedaling(duration_s: float, seed: int) -> Clip:
    """Return a clip with a fixed mid-hip. The seed draws the person and the machine."""
    options, model, rng = PEDALING, LOWER_BODY, np.random.default_rng(seed)
    dimensions = Dimensions.from_height(rng.uniform(*options.height_range_m))
    cadence_hz = rng.uniform(*options.cadence_range_hz)
    cadence_hz *= -1 if rng.random() < options.reverse_probability else 1
    time_s = np.arange(round(duration_s * options.rate_hz)) / options.rate_hz
    crank_rad = 2 * np.pi * (cadence_hz * time_s + rng.random())

    # Complex positions, whose angle is measured from the downward vertical toward the front.
    direction_rad = np.radians(rng.uniform(*options.crank_direction_range_deg))
    crank_length = rng.uniform(*options.crank_length_range)
    center = (rng.uniform(*options.max_reach_range) - crank_length) * np.exp(1j * direction_rad)
    ankles = center + crank_length * np.outer(np.exp(-1j * crank_rad), [1, -1])
    half_flexion_rad = np.arccos(np.abs(ankles))  # thigh and shank have equal lengths
    pitch_rad = np.empty((len(time_s), model.segment_count))
    pitch_rad[:, model.thighs] = -np.angle(ankles) - half_flexion_rad
    pitch_rad[:, model.shanks] = shank_rad = -np.angle(ankles) + half_flexion_rad
    pitch_rad[:, model.feet] = shank_rad - rng.random() * (shank_rad - shank_rad.mean())
    pitch_rad[:, model.feet] -= np.radians(rng.uniform(*options.ankle_range_deg))
    opening_rad = np.radians(rng.uniform(*options.hip_opening_range_deg))
    pitch_rad[:, model.pelvis] = opening_rad - direction_rad

    shape = (model.segment_count, 3)
    sway_rad = np.radians(options.max_sway_deg) * rng.random() * rng.random(shape)
    sway_rad = sway_rad * np.sin(crank_rad[:, None, None] + rng.uniform(0, 2 * np.pi, shape))
    wxyz = multiply(from_axis_angle(1, pitch_rad), exp(sway_rad))
    return create_clip(options.rate_hz, wxyz, dimensions)
