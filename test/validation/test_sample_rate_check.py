import numpy as np
import pytest
from walks import create_recording, simulate_cached_walk

from imu_skeleton_tracking import InputError, Tracker, track


@pytest.mark.parametrize("declared_hz", [60, 200])
def test_wrong_sample_rate_is_rejected_with_estimated_rate(declared_hz):
    frames = simulate_cached_walk().frames
    with pytest.raises(InputError, match=f"rate near (99|100|101) Hz, and not {declared_hz} Hz"):
        track(create_recording(frames.time_s * 100 / declared_hz, frames.samples))


@pytest.mark.parametrize("time_s", [np.nan, np.inf])
def test_step_rejects_non_finite_time(time_s):
    with pytest.raises(InputError, match="expected seconds"):
        Tracker().step(time_s, simulate_cached_walk().frames.samples[0])
