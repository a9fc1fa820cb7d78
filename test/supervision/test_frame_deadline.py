"""What a node must not wait for between a frame's samples and its result."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from walks import create_live_tracker, simulate_cached_walk

from imu_skeleton_tracking import Parameters


@pytest.mark.parametrize("assignment", ["declared", "auto"])
def test_deferred_work_gives_the_same_motion(assignment):
    frames, parameters = simulate_cached_walk().frames[:900], Parameters(assignment=assignment)
    expected = create_live_tracker(parameters).update(frames)
    tracker, angles_rad = create_live_tracker(parameters), []
    for row in range(len(frames.time_s)):
        angles_rad += [
            *tracker.process_frames(frames[row : row + 1], defer_tick=True)[1].angles_rad
        ]
        tracker.run_pending_tick()
    assert expected.calibrated[-1]
    np.testing.assert_array_equal(angles_rad, expected.angles_rad)


def test_deferred_frame_runs_no_consistency_check(monkeypatch):
    frames, tracker = simulate_cached_walk().frames, create_live_tracker()
    monitor, check_times_s = tracker.validator.consistency_monitor, []
    run_checks = monitor.run_checks
    monkeypatch.setattr(monitor, "run_checks", lambda s: check_times_s.append(s) or run_checks(s))
    for row in range(500):
        check_count = len(check_times_s)
        tracker.process_frames(frames[row : row + 1], defer_tick=True)
        assert len(check_times_s) == check_count
        tracker.run_pending_tick()
    assert check_times_s


def test_no_kernel_is_loaded_after_warm_up():
    """Loading one takes ten frame periods, and compiling it a thousand."""
    script = """
        import sys

        from numba.core.dispatcher import Dispatcher

        import imu_skeleton_tracking as ist
        from imu_skeleton_tracking.simulation import Sit, Slip, Stand, Walk
        from imu_skeleton_tracking.tracker import warm_up

        def list_signatures():
            modules = [m for name, m in sys.modules.items() if name.startswith(ist.__name__)]
            kernels = {k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)}
            return {(k.__name__, signature) for k in kernels for signature in k.signatures}

        slips = [Slip("thigh_r", 9, axis=(0, 1, 0))]
        frames = ist.simulate([Stand(2), Walk(14), Sit(6), Walk(4)], seed=3, slips=slips).frames
        frames.samples[2300:2305, 2] = frames.samples[2400:2450, 3] = float("nan")
        warm_up()
        loaded = list_signatures()
        tracker = ist.Tracker(calibrator=ist.Calibrator())
        tracker.update(frames[:1600])
        tracker.frozen = True
        tracker.load(tracker.calibration())
        tracker.update(frames[1600:])
        tracker.status()
        assert loaded
        print(sorted(name for name, _ in list_signatures() - loaded))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    assert subprocess.check_output(command, text=True).strip() == "[]"
