"""A tracker alone in its process, as in the node, for `speed.py`."""

import pickle
import resource
from pathlib import Path

import numpy as np

from imu_skeleton_tracking import Frames, Tracker


def measure_peak_memory(directory: Path, hours: float) -> tuple[int, int]:
    """Return `ru_maxrss` after the first and the last repetition of the loop."""
    with (directory / "loop.pickle").open("rb") as file:
        loop, mountings = pickle.load(file)
    tracker, peaks, loop_duration_s = Tracker(), [], len(loop.time_s) * np.diff(loop.time_s).mean()
    tracker.set_mountings(mountings)
    for repetition in range(max(round(3600 * hours / loop_duration_s), 1)):
        time_s = loop.time_s + repetition * loop_duration_s
        for start in range(0, len(time_s), 20):
            chunk = slice(start, start + 20)
            motion = tracker.update(Frames(time_s[chunk], loop.samples[chunk]))
        assert motion.calibrated[-1]
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return peaks[0], peaks[-1]
