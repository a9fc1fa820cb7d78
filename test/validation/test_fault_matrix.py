"""Every fault, through the whole tracker: the result is correct, or withheld and named."""

import functools
import re
from itertools import compress, product

import numpy as np
import pytest
from validation.fault_cases import CASES
from validation.sensor_faults import apply_faults, drop_interval

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.evaluation.scores import angle_errors_deg, segment_errors_deg
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.pipeline import track

LIMITS_DEG = 1.5, 4.0  # flexion and segment error, against the fault-free run
# If a sensor is withheld from the start, the others calibrate as a reduced sensor set.
REDUCED_SENSOR_LIMITS_DEG = 3.0, 5.6
LATE_WITHHOLDING_CASES = ("permanent dropout",)  # the whole set has calibrated by then
# Every case runs on the simulated walk. These also run on a real one, because their detection
# depends on the motion, or because they misalign the streams' ends.
REAL_CASES = (
    "own rates",
    "jitter",
    "zero stamps on all",
    "lag of 150 ms, waited for",
    "lag of the pelvis",
    "lag of 60 ms",
    "lag of a whole leg",
    "5 % loss",
    "dropout of 1 s",
    "repeated sample",
    "clipping at impact",
    "gyroscope saturates",
    "gravity removed",
    "mirrored axis",
    "mirrored pelvis",
    "legs swapped",
    "shanks swapped",
    "feet swapped",
    "thigh and shank swapped",
    "no names",
    "not worn",
)


@pytest.fixture(scope="module")
def simulated_baseline(walk):
    return create_baseline(walk)


@pytest.fixture(scope="module")
def real_baseline(load_recording):
    return create_baseline(load_recording("neura/imu", 9.0, 20.5))


def create_baseline(recording):
    """Return a fault-free recording, and a function that tracks it offline or live."""
    return recording, functools.cache(lambda live: track(recording, live=live).motion)


def compute_mean_rms(errors):
    """Average the RMS over the columns that are ever valid."""
    valid = errors[:, np.isfinite(errors).any(axis=0)]
    return np.sqrt(np.nanmean(valid**2, axis=0)).mean() if valid.size else 0.0


def compute_differences_deg(motion, reference):
    rows = np.searchsorted((reference.time_s[1:] + reference.time_s[:-1]) / 2, motion.time_s)
    actual, expected = motion.wxyz, reference.wxyz[rows]
    flexion = angle_errors_deg(actual, expected)[..., 0]
    # Parts of the chain that no joint connects have no common heading.
    is_connected = np.isfinite(actual[:, :, 0])
    for parent, child in motion.model.joint_segments:
        is_connected[:, child] &= is_connected[:, parent]
    segments = segment_errors_deg(np.where(is_connected[..., None], actual, np.nan), expected)
    return compute_mean_rms(flexion), compute_mean_rms(segments)


def find_required_segments(withheld):
    """Return the segments that must calibrate: a leg needs its knee, and the pelvis one leg."""
    required = set()
    for side in "rl":
        if not {f"thigh_{side}", f"shank_{side}"} & withheld:
            required |= {"pelvis", f"thigh_{side}", f"shank_{side}", f"foot_{side}"}
    return required - withheld


@pytest.mark.parametrize("live", [False, True], ids=["offline", "live"])
@pytest.mark.parametrize(
    ("source", "name"), [*product(["simulated"], CASES), *product(["real"], REAL_CASES)]
)
def test_fault_is_corrected_or_withheld_and_named(request, source, name, live):
    (recording, track_clean), case = request.getfixturevalue(f"{source}_baseline"), CASES[name]
    outcome = (live and case.live) or case.offline
    faulty, parameters = apply_faults(recording, *case.faults), Parameters(**case.parameters)
    if outcome.is_rejected:
        with pytest.raises(InputError, match=outcome.pattern):
            track(faulty, parameters, live=live)
        return

    result = track(faulty, parameters, live=live)

    assert (np.diff(result.frames.time_s) > 0).all()
    assert not outcome.pattern or any(re.search(outcome.pattern, note) for note in result.notes)
    time_s = result.motion.time_s
    valid_fraction = np.isfinite(result.motion.wxyz[time_s > time_s.max() - 1.6, :, 0]).mean(axis=0)
    withheld = set(outcome.withheld.split())
    assert not withheld & set(compress(SEGMENTS, valid_fraction > 0))
    required = find_required_segments(withheld) - {outcome.restarting}
    assert required <= set(compress(SEGMENTS, valid_fraction > 0.3))
    is_reduced_set = withheld and name not in LATE_WITHHOLDING_CASES
    limits_deg = REDUCED_SENSOR_LIMITS_DEG if is_reduced_set else LIMITS_DEG
    np.testing.assert_array_less(
        compute_differences_deg(result.motion, track_clean(live)), limits_deg
    )


def test_dropout_in_the_last_frames_does_not_change_the_offline_angles(simulated_baseline):
    recording, track_clean = simulated_baseline
    motion = track(apply_faults(recording, drop_interval("shank_l", -0.3))).motion
    np.testing.assert_array_less(compute_differences_deg(motion, track_clean(False)), 0.4)
