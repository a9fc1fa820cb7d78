"""Constant errors in simulation, where the truth is exact, and the deviations stated for them."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from accuracy_common import (
    SENSOR_SETS,
    AccuracySettings,
    format_percent,
    print_table,
    select_finite,
    track_recording,
    track_sensor_set,
)
from accuracy_simulated import GAITS, WALK_DURATION_S, load_held_out_clips

from imu_skeleton_tracking.model.lower_body import LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import exp, inverse, log, multiply
from imu_skeleton_tracking.simulation import (
    Activity,
    Imperfections,
    Stand,
    Walk,
    simulate,
    simulate_clip,
)
from imu_skeleton_tracking.simulation.clip import Clip

MIN_STRIDE_DURATION_S = 0.6
LONG_BONES = np.sort([*LOWER_BODY.thighs, *LOWER_BODY.shanks])


def _repeat_stride(clip: Clip, stride_count: int) -> Clip:
    """Loop the stride whose end poses match best. Their difference is spread over the stride."""
    poses = log(multiply(clip.wxyz, inverse(clip.wxyz[:1])))
    features = np.concatenate([poses, 0.1 * clip.rate_hz * np.gradient(poses, axis=0)], axis=1)
    distances = np.square(features[:, None] - features).sum(axis=(2, 3))
    distances[np.tril_indices(len(clip), round(MIN_STRIDE_DURATION_S * clip.rate_hz))] = np.inf
    start, stop = np.unravel_index(distances.argmin(), distances.shape)
    phase = np.linspace(0, 1, stop - start, endpoint=False)[:, None, None]
    closure_rad = log(multiply(clip.wxyz[start], inverse(clip.wxyz[stop])))
    wxyz = multiply(exp(phase * closure_rad), clip.wxyz[start:stop])
    closure_m = clip.joints_m[stop] - clip.joints_m[start]
    travel_m = closure_m.mean(axis=0) * [1, 1, 0]
    joints_m = clip.joints_m[start:stop] + phase * (travel_m - closure_m)
    return dataclasses.replace(
        clip,
        wxyz=np.tile(wxyz, (stride_count, 1, 1)),
        joints_m=np.concatenate([joints_m + index * travel_m for index in range(stride_count)]),
    )


def print_pitch_errors(settings: AccuracySettings) -> None:
    def compute_row(category: str) -> list[object]:
        clips = [
            _repeat_stride(clip, 10) if category == "walk" else clip
            for row, clip in load_held_out_clips()
            if row["skeleton"] != "animation" and row["category"] == category
        ]
        errors_rad = []
        for index, clip in enumerate(clips * settings.person_count):
            simulation = simulate_clip(clip, settings.first_seed + index)
            wxyz = track_recording(simulation.recording).calibration.mounting_wxyz
            errors_rad.append(log(multiply(simulation.mounting_wxyz, inverse(wxyz))))
        bones_deg = [select_finite(e) for e in np.degrees(errors_rad)[:, LONG_BONES, 1].T]
        cells = [f"{errors.mean():+.1f} ({errors.std():.1f})" for errors in bones_deg]
        return [category, f"{min(map(len, bones_deg))} of {len(errors_rad)}", *cells]

    note = (
        "The mounting's pitch error on held-out OpenSim motion, as mean (SD). A walking clip has "
        "one stride, which is repeated. Target: each mean ≤ 1°."
    )
    header = ["Motion", "Calibrated", *np.array(SEGMENTS)[LONG_BONES]]
    print_table("Simulated, pitch of the bones", note, header, map(compute_row, ("walk", "run")))


def _compute_flexion_errors_deg(
    settings: AccuracySettings,
    script: Sequence[Activity],
    style: str = "normal",
    segments: Sequence[str] = SEGMENTS,
    soft_tissue: float = 1.0,
) -> Iterator[Floats]:
    """Yield per person (2, T, J) the flexion angles' errors and their stated deviations."""
    imperfections = Imperfections(soft_tissue=soft_tissue)
    for seed in range(settings.first_seed, settings.first_seed + 4 * settings.person_count):
        simulation = simulate(script, seed, style=style, imperfections=imperfections)
        motion = track_sensor_set(simulation.recording, segments).motion
        errors_rad = motion.angles_rad - simulation.truth.angles_rad
        yield np.degrees([errors_rad, motion.angle_std_rad])[..., ::3]


def print_crouch_errors(settings: AccuracySettings) -> None:
    def compute_row(soft_tissue: float) -> list[object]:
        script = [Stand(2), Walk(WALK_DURATION_S)]
        runs = _compute_flexion_errors_deg(settings, script, "crouched", soft_tissue=soft_tissue)
        offsets_deg = np.array([errors[:, LOWER_BODY.knees].mean(axis=0) for errors, _ in runs])
        worse_deg = np.abs(offsets_deg).max(axis=1)
        passed = f"{np.sum(worse_deg <= 3)} of {len(worse_deg)}"
        return [soft_tissue, offsets_deg.mean(), offsets_deg.std(), worse_deg.max(), passed]

    note = "The error of mean knee flexion in a crouch of 20°. Target: ≤ 3° for every person."
    header = ["Soft tissue", "Mean", "SD", "Largest", "Both knees within 3°"]
    print_table("Simulated, crouch", note, header, map(compute_row, (1.0, 0.0)))


def print_angle_deviations(settings: AccuracySettings) -> None:
    walk: list[Activity] = [Stand(2), Walk(WALK_DURATION_S)]
    cases = {
        "normal": (walk, "normal", SEGMENTS),
        "4 s of walking": ([Stand(2), Walk(4)], "normal", SEGMENTS),
        **{
            gait: ([Stand(2), GAITS[gait][1]], GAITS[gait][0], SEGMENTS)
            for gait in ("slow", "shuffling", "crouched")
        },
        **{
            f"{name}, {style}": (walk, style, SENSOR_SETS[name])
            for name in ("no feet", "hips", "one knee")
            for style in ("normal", "crouched")
        },
    }

    def compute_row(name: str) -> list[object]:
        errors_deg, std_deg = np.concatenate(
            list(_compute_flexion_errors_deg(settings, *cases[name])), axis=1
        )
        is_covered = np.heaviside(2 * std_deg - np.abs(errors_deg), 1)
        cells = [
            f"{np.sqrt(np.mean(select_finite(errors_deg[:, joints]) ** 2)):.1f} "
            f"({select_finite(std_deg[:, joints]).mean():.1f})".replace("nan (nan)", "–")
            for joints in (LOWER_BODY.hips, LOWER_BODY.knees, LOWER_BODY.ankles)
        ]
        return [name, *cells, format_percent(select_finite(is_covered).mean())]

    note = "Flexion offline, as RMS error (mean stated deviation)."
    header = ["Case", "Hip", "Knee", "Ankle", "Within two deviations"]
    print_table("Simulated, stated deviations", note, header, map(compute_row, cases))
