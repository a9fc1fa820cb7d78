"""The calibrator's output to the tracker, and when two mountings count as the same."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Floats, Ints


@dataclass(frozen=True)
class Mountings:
    """Per segment, `R_segment_imu`. All values of a segment that has none yet are NaN."""

    wxyz: Floats  # (S, 4)
    covariance_rad2: Floats  # (S, 3, 3) of a small rotation in the segment's frame
    network_variances: Floats  # (S, 6) of the 6D rotation, at the network's most confident step
    epoch: Ints  # (S,) that each mounting belongs to


class MountingTolerances(NamedTuple):
    """Angles between two estimates of one mounting, from their scatter over real walks."""

    recording_rad: float = math.radians(6)  # a whole recording against a stored mounting
    live_rad: float = math.radians(8)  # the first seconds of a walk against a stored mounting
    trial_rad: float = math.radians(10)  # two trials of one session
    contradiction_rad: float = math.radians(18)  # beyond this, a stored mounting is stale at once
    dispute_timeout_s: float = 5.0  # between `live_rad` and that, it is stale after this time
    divergence_rad: float = math.radians(35)  # the smoothing pass against the forward pass


TOLERANCES = MountingTolerances()
