"""Simulated walks and small helpers that the tracker's tests share."""

import functools

import numpy as np

from imu_skeleton_tracking import SEGMENTS, Calibrator, Recording, Stream, Tracker, simulate, track
from imu_skeleton_tracking.evaluation.scores import score
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.timing.frames import Frames


@functools.cache
def simulate_cached_walk(duration_s=14.0, seed=3, **options):
    return simulate(duration_s, seed=seed, **options)


@functools.cache
def track_cached_walk(duration_s=14.0, seed=3, **options):
    return track(simulate_cached_walk(duration_s, seed, **options).recording)


def create_recording(time_s, samples):
    streams = {name: Stream(time_s, samples[:, index]) for index, name in enumerate(SEGMENTS)}
    return Recording(streams, time_s)


def create_live_tracker(parameters=None, **options):
    return Tracker(parameters, calibrator=Calibrator(parameters), **options)


def select_interval(frames, start_s, end_s=np.inf):
    is_selected = (frames.time_s >= start_s) & (frames.time_s < end_s)
    return Frames(frames.time_s[is_selected], frames.samples[is_selected])


def rotate_samples(samples, wxyz):
    """The samples (T, 7, 6) of sensors that are turned by (7, 4) or (T, 7, 4)."""
    back = so3_batch.inverse(wxyz)
    return np.concatenate(
        [so3_batch.rotate(back, part) for part in np.split(samples, 2, axis=-1)], -1
    )


def score_interval(motion, simulation, start_s=0.0, end_s=np.inf):
    is_selected = (motion.time_s >= start_s) & (motion.time_s < end_s)
    rows = np.searchsorted(simulation.frames.time_s, motion.time_s[is_selected])
    return score(motion.wxyz[is_selected], simulation.truth.wxyz[rows])
