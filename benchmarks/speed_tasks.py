"""The tasks that `speed.py` runs in new processes."""

import contextlib
import functools
import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path

import single_thread  # noqa: F401

# isort: split
import numpy as np

import imu_skeleton_tracking as ist
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.estimation.history import create_frame_records
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.io.writers.opensim import BODIES
from imu_skeleton_tracking.simulation import GaitSimulation, Stand, Walk

SEED, RATE_HZ, LOOP_DURATION_S = 78, 100, 600.0
TIMED_DURATION_S, OPENSENSE_FRAME_COUNT = 120.0, 500


def _simulate_walk(duration_s: float) -> GaitSimulation:
    """Start and end with standing, so that the samples can be looped."""
    return ist.simulate([Stand(2), Walk(duration_s - 6, turn_deg_s=5), Stand(4)], seed=SEED)


def write_walk(path: Path, duration_s: float) -> None:
    frame_count = round(duration_s * RATE_HZ)
    samples = np.resize(
        _simulate_walk(min(duration_s, LOOP_DURATION_S)).frames.samples,
        (frame_count, len(ist.SEGMENTS), 6),
    )
    write_imu_csv(ist.Frames(np.arange(frame_count) / RATE_HZ, samples), path)


def write_trials(directory: Path, joined_path: Path, trial_count: int, duration_s: float) -> None:
    """Write one wearer's trials to `directory`, and the same samples as one recording."""
    script = [Stand(1), Walk(duration_s - 2), Stand(1)] * trial_count
    frames, length = ist.simulate(script, seed=SEED).frames, round(duration_s * RATE_HZ)
    write_imu_csv(frames, joined_path)
    directory.mkdir()
    for index in range(trial_count):
        write_imu_csv(frames[index * length : (index + 1) * length], directory / f"{index}.csv")


def measure_filter_times_us(repeat_count: int) -> list[float]:
    """Return the filter's minimum CPU time per frame, for seven sensors and for one leg."""
    frames, times_us = _simulate_walk(TIMED_DURATION_S).checked_frames, []
    start = len(frames.time_s) // 4
    for segments in (ist.SEGMENTS, ist.SEGMENTS[1:4]):
        parameters = ist.Parameters(segments=segments)
        tracker = ist.Tracker(parameters, calibrator=ist.Calibrator(parameters))
        assert tracker.update(frames[:start]).calibrated[-1]
        records = create_frame_records(tracker.model, frames[start:])
        runs = [
            functools.partial(tracker._state.copy().filter_frames, records, 0, len(records))
            for _ in range(repeat_count)
        ]
        times_us.append(min(map(_measure_cpu_s, runs)) / len(records) * 1e6)
    return times_us


def measure_frame_times_us(directory: Path, repeat_count: int) -> dict[str, float]:
    """Return the minimum CPU time per frame of each case, over interleaved rounds."""
    from vqf import VQF

    walk = _simulate_walk(TIMED_DURATION_S)
    frames = list(zip(walk.time_s.tolist(), walk.frames.samples, strict=True))
    pairs = [[(row[3:], row[:3]) for row in samples] for _, samples in frames]

    def run_vqf() -> None:
        filters = [VQF(1 / RATE_HZ) for _ in ist.SEGMENTS]
        for frame in pairs:
            for vqf_filter, (rate, force) in zip(filters, frame, strict=True):
                vqf_filter.update(rate, force)
                vqf_filter.getQuat6D()

    def step_tracker(tracker: ist.Tracker) -> None:
        for time_s, samples in frames:
            motion = tracker.step(time_s, samples)
        assert motion.calibrated[-1]

    def step_with_true_mountings() -> None:
        tracker = ist.Tracker()
        tracker.set_mountings(_create_true_mountings(walk))
        step_tracker(tracker)

    cases: dict[str, Callable[[], object]] = {
        "vqf": run_vqf,
        "step": step_with_true_mountings,
        "calibrating": lambda: step_tracker(ist.Tracker(calibrator=ist.Calibrator())),
        "live": lambda: ist.track(walk.recording, live=True),
        "offline": lambda: ist.track(walk.recording),
    }
    rounds = [
        [_measure_cpu_s(function) for function in cases.values()] for _ in range(repeat_count + 1)
    ]
    min_us = dict(zip(cases, np.min(rounds, axis=0) / len(frames) * 1e6, strict=True))
    return min_us | {"opensense": _measure_opensense_us(ist.track(walk.recording), directory)}


def _measure_cpu_s(function: Callable[[], object]) -> float:
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


def _create_true_mountings(walk: GaitSimulation) -> Mountings:
    segment_count = walk.model.segment_count
    covariance = np.tile(0.05**2 * np.eye(3), (segment_count, 1, 1))
    return Mountings(
        walk.mounting_wxyz, covariance, np.ones((segment_count, 6)), np.ones(segment_count, int)
    )


def _measure_opensense_us(result: ist.Result, directory: Path) -> float:
    """Return the time per extra frame from calibrated orientations, or 0 if unavailable."""
    # Imported here, since its imports would count in the memory benchmark.
    from accuracy_common import get_data_directory

    path = get_data_directory().resolve() / "formats/rajagopal/Rajagopal2015_opensense.osim"
    os.chdir(directory)  # OpenSim writes its log and its results there
    with contextlib.suppress(ImportError):
        import opensim

        if path.is_file():
            opensim.Logger.setLevelString("error")
            model = opensim.Model(str(path))
            for name in BODIES:
                body = model.getBodySet().get(name)
                frame = opensim.PhysicalOffsetFrame(f"{name}_imu", body, opensim.Transform())
                body.addComponent(frame)
            model.finalizeConnections()
            ist.write_result(result, "walk.sto")

            def solve_frames(frame_count: int) -> None:
                tool = opensim.IMUInverseKinematicsTool()
                tool.setModel(model)
                tool.set_orientations_file("walk.sto")
                tool.set_report_errors(False)
                tool.setStartTime(10.0)
                tool.setEndTime(10.0 + frame_count / RATE_HZ)
                tool.run(False)

            few_s, many_s = (
                _measure_cpu_s(lambda: solve_frames(10)),
                _measure_cpu_s(lambda: solve_frames(10 + OPENSENSE_FRAME_COUNT)),
            )
            return (many_s - few_s) / OPENSENSE_FRAME_COUNT * 1e6
    return 0.0


def save_loop(directory: Path) -> None:
    """Simulate in advance, so that it does not count toward the tracker's memory."""
    walk = _simulate_walk(LOOP_DURATION_S)
    (directory / "loop.pickle").write_bytes(
        pickle.dumps((walk.frames, _create_true_mountings(walk)))
    )
