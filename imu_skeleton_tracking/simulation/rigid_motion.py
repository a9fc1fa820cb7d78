"""What an exoskeleton's wearer can do: sagittal motion of a chain of pure hinges."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS, Clip, create_clip
from imu_skeleton_tracking.simulation.pedaling import PEDALING, generate_pedaling
from imu_skeleton_tracking.simulation.range_check import check_range, check_seed


class RigidMotionOptions(NamedTuple):
    """Other pairs than the first are the ranges of uniform distributions."""

    duration_range_s: tuple[float, float] = (1.0, 3600.0)  # a clip is held in memory
    rest_s: float = 2.0  # before the motion
    pause_fraction: float = 0.2  # of each step, rise and descent
    lean_deg: tuple[float, float] = (0.0, 20.0)  # of the pelvis in standing, as on crutches
    standing_flexion_deg: tuple[float, float] = (2.0, 8.0)
    step_period_s: tuple[float, float] = (1.0, 1.8)
    step_amplitude_deg: tuple[float, float] = (8.0, 14.0)  # of the leg about the vertical
    swing_flexion_deg: tuple[float, float] = (30.0, 50.0)
    transfer_period_s: tuple[float, float] = (2.0, 3.2)
    seated_thigh_deg: tuple[float, float] = (75.0, 90.0)
    swing_rate_hz: tuple[float, float] = (0.5, 0.8)


RIGID_MOTION = RigidMotionOptions()
# From the time since the motion's start, the pitches (T, S) in degrees, and the side (T,) whose
# ankle is stationary. Without a side, the pelvis is.
type _PitchFunction = Callable[[Floats, np.random.Generator], tuple[Floats, Ints | None]]


def generate_rigid_motion(kind: str, duration_s: float, seed: int = 0) -> Clip:
    """Return a clip of one of `RIGID_MOTIONS`. The seed draws the person and the pace."""
    check_range("duration_s", duration_s, *RIGID_MOTION.duration_range_s)
    check_seed("seed", seed)
    if kind not in RIGID_MOTIONS:
        raise InputError(f"motion {kind!r} is unknown, expected one of {', '.join(RIGID_MOTIONS)}")
    if kind == "pedaling":
        return generate_pedaling(duration_s, seed)
    rng, rate_hz = np.random.default_rng(seed), PEDALING.rate_hz
    dimensions = Dimensions.from_height(rng.uniform(*PEDALING.height_range_m))
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    elapsed_s = np.maximum(time_s - RIGID_MOTION.rest_s, 0.0)
    pitch_deg, stance_sides = _PITCH_FUNCTIONS[kind](elapsed_s, rng)
    clip = create_clip(rate_hz, from_axis_angle(1, np.radians(pitch_deg)), dimensions)
    if stance_sides is not None:
        steps_m = np.diff(clip.joints_m[:, JOINT_ROWS[LOWER_BODY.ankles]], axis=0)
        clip.joints_m[1:] -= steps_m[np.arange(len(steps_m)), stance_sides[1:], None].cumsum(axis=0)
    return clip


def _split_moves(elapsed_s: Floats, period_s: float) -> tuple[Ints, Floats]:
    """Return each time's move index, and a progress from 0 to 1 that ends with a pause."""
    indices, fractions = np.divmod(elapsed_s / period_s, 1.0)
    fractions = np.minimum(fractions / (1 - RIGID_MOTION.pause_fraction), 1.0)
    return indices.astype(np.int64), fractions - np.sin(2 * np.pi * fractions) / (2 * np.pi)


def _stack_pitches(pelvis: Floats, thighs: Floats, shanks: Floats, feet: Floats) -> Floats:
    """Return (T, S) from the pelvis's (T,) and the legs' (T, 2) or (T, 1)."""
    model, pitches = LOWER_BODY, np.empty((len(pelvis), LOWER_BODY.segment_count))
    pitches[:, model.pelvis], pitches[:, model.thighs] = pelvis, thighs
    pitches[:, model.shanks], pitches[:, model.feet] = shanks, feet
    return pitches


def _compute_slow_steps(elapsed_s: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    options = RIGID_MOTION
    indices, progress = _split_moves(elapsed_s, rng.uniform(*options.step_period_s))
    is_swinging = (indices[:, None] + np.arange(2)) % 2 == 0
    stance_deg = np.where(indices, 2 * progress - 1, progress)
    stance_deg *= rng.uniform(*options.step_amplitude_deg)
    leg_deg = np.where(is_swinging, -1, 1) * stance_deg[:, None]
    lift = is_swinging * np.sin(np.pi * progress[:, None]) ** 2
    flexion_deg = rng.uniform(*options.standing_flexion_deg)
    flexion_deg = flexion_deg + lift * rng.uniform(*options.swing_flexion_deg)
    pelvis_deg = np.full(len(elapsed_s), rng.uniform(*options.lean_deg))
    thigh_deg, shank_deg = leg_deg - flexion_deg / 2, leg_deg + flexion_deg / 2
    return _stack_pitches(pelvis_deg, thigh_deg, shank_deg, 10 * lift), (indices + 1) % 2


def _compute_chair_rises(elapsed_s: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    options = RIGID_MOTION
    indices, progress = _split_moves(elapsed_s, rng.uniform(*options.transfer_period_s))
    height = np.where(indices % 2, 1 - progress, progress)[:, None]  # 0 seated, 1 standing
    half_flexion_deg, bow = rng.uniform(*options.standing_flexion_deg) / 2, np.sin(np.pi * height)
    thigh_deg = -half_flexion_deg * height - rng.uniform(*options.seated_thigh_deg) * (1 - height)
    pelvis_deg = rng.uniform(*options.lean_deg) * height + 25 * bow
    shank_deg = half_flexion_deg + 18 * bow
    return _stack_pitches(pelvis_deg[:, 0], thigh_deg, shank_deg, 0 * bow), 0 * indices


def _compute_leg_swings(elapsed_s: Floats, rng: np.random.Generator) -> tuple[Floats, None]:
    """Seated with the feet off the floor. The thighs lift a little, and the ankles give."""
    phase_rad = 2 * np.pi * rng.uniform(*RIGID_MOTION.swing_rate_hz) * elapsed_s[:, None]
    phase_rad = phase_rad + np.array([0, np.pi])
    envelope = np.sin(np.pi / 2 * np.minimum(elapsed_s[:, None] / 2, 1)) ** 4
    thigh_deg = -rng.uniform(*RIGID_MOTION.seated_thigh_deg) - 3 * envelope * np.sin(phase_rad + 1)
    shank_deg = -envelope * (20 + 30 * np.sin(phase_rad))
    foot_deg = shank_deg + 15 + 8 * envelope * np.cos(phase_rad)
    return _stack_pitches(0 * elapsed_s, thigh_deg, shank_deg, foot_deg), None


_PITCH_FUNCTIONS: dict[str, _PitchFunction] = {
    "slow_steps": _compute_slow_steps,
    "chair_rises": _compute_chair_rises,
    "leg_swings": _compute_leg_swings,
}
RIGID_MOTIONS = (*_PITCH_FUNCTIONS, "pedaling")
