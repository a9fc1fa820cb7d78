import csv
import dataclasses
import itertools

import numpy as np
import pytest
from scipy.signal import find_peaks

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.angles import compute_joint_angles
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between, rotate, to_matrix
from imu_skeleton_tracking.simulation import (
    STYLES,
    Person,
    Run,
    Sit,
    Stairs,
    Stand,
    Turn,
    Walk,
    generate,
    load_clip,
    mixed_activity,
    simulate,
)
from imu_skeleton_tracking.simulation.clip import TOE_ROWS
from imu_skeleton_tracking.simulation.script import parse_script

ACTIVITIES = {
    **{style: Walk(7, style=style) for style in STYLES},
    "0.2 m/s": Walk(7, 0.2),
    "2 m/s": Walk(7, 2.0),
    "curve": Walk(7, turn_deg_s=-40),
    "backwards": Walk(7, direction_deg=180),
    "sideways": Walk(7, direction_deg=-90),
    "turn": Turn(200),
    "sit": Sit(7),
    "up": Stairs(7),
    "down": Stairs(7, -0.17),
    "run": Run(9),
}


PELVIS, FEET = LOWER_BODY.pelvis, LOWER_BODY.feet
PARENTS, CHILDREN = LOWER_BODY.parents, LOWER_BODY.children
RIGHT_FOOT, LEFT_FOOT = FEET


def compute_angle_deg(clip, name):
    angles_rad = compute_joint_angles(LOWER_BODY, to_matrix(clip.wxyz))
    return np.degrees(angles_rad[:, LOWER_BODY.angle_names.index(name)])


def compute_heading_deg(wxyz):
    left = to_matrix(wxyz)[..., 1]
    return np.degrees(np.unwrap(np.arctan2(-left[..., 0], left[..., 1]), axis=0))


@pytest.mark.parametrize(("seed", "name"), list(enumerate(ACTIVITIES)))
def test_activity_is_kinematically_feasible(seed, name):
    simulation = simulate([Stand(1), ACTIVITIES[name], Stand(1)], seed)
    clip, origins_m = simulation.clip, simulation.clip.origins_m

    bones_m = rotate(clip.wxyz[:, PARENTS], simulation.dimensions.joint_offsets_m)
    assert np.abs(origins_m[:, PARENTS] + bones_m - origins_m[:, CHILDREN]).max() < 1e-6

    heel_m_s = np.linalg.norm(np.gradient(simulation.heel_m, axis=0), axis=-1) * simulation.rate_hz
    assert simulation.flat.mean() > 0.15
    assert np.sqrt((heel_m_s[simulation.flat] ** 2).mean()) < 0.012
    assert simulation.R_world_segment[:, FEET, 2, 2][simulation.flat].min() > np.cos(
        np.radians(0.1)
    )
    if name != "down":
        assert min(simulation.heel_m[..., 2].min(), clip.joints_m[:, TOE_ROWS, 2].min()) > -0.006
    assert simulation.contact.any(axis=1).all() == (name != "run")

    assert np.linalg.norm(np.diff(origins_m[:, PELVIS], 2, axis=0), axis=-1).max() * 100**2 < 25
    assert np.linalg.norm(origins_m[:, RIGHT_FOOT] - origins_m[:, LEFT_FOOT], axis=-1).min() > 0.05
    for side in "rl":
        knee, ankle = (
            compute_angle_deg(clip, f"knee_angle_{side}"),
            compute_angle_deg(clip, f"ankle_angle_{side}"),
        )
        assert knee.min() > -2 and knee.max() < 120 and np.abs(ankle).max() < 55


def test_heel_is_stationary_during_heel_rocker():
    simulation = simulate([Walk(8)], 1)
    for strike_s in simulation.heel_strikes_s[0][:-1]:
        is_heel_rocker = (simulation.time_s > strike_s + 0.02) & (
            simulation.time_s < strike_s + 0.2
        )
        assert np.ptp(simulation.heel_m[is_heel_rocker, 0], axis=0).max() < 0.003
        assert simulation.R_world_segment[is_heel_rocker, RIGHT_FOOT, 2, 0].max() > np.sin(
            np.radians(10)
        )


@pytest.mark.parametrize("speed", [0.2, 0.7, 1.3, 2.0])
@pytest.mark.parametrize("treadmill", [False, True])
def test_speed_matches_script(speed, treadmill):
    pelvis_m = generate([Walk(20, speed, treadmill=treadmill)], 2).origins_m[:, PELVIS]
    assert np.linalg.norm(pelvis_m[-1] - pelvis_m[0]) / 20 == pytest.approx(speed, rel=0.04)


@pytest.mark.parametrize("direction", [90, -90, 180, 45])
def test_direction_matches_script(direction):
    x, y, _ = generate([Stand(1), Walk(10, direction_deg=direction)], 3).origins_m[-1, PELVIS]
    assert abs(np.angle(complex(x, y) * np.exp(-1j * np.radians(direction)), deg=True)) < 8


@pytest.mark.parametrize(("activity", "angle"), [(Turn(-135), -135), (Walk(8, turn_deg_s=30), 240)])
def test_turn_angle_matches_script(activity, angle):
    heading = compute_heading_deg(generate([Stand(1), activity, Stand(1)], 4).wxyz[:, PELVIS])
    assert heading[-1] - heading[0] == pytest.approx(angle, abs=5)


def test_pelvis_sways_toward_stance_foot():
    simulation = simulate([Walk(10, treadmill=True)], 5)
    leftward_m = simulation.clip.origins_m[:, PELVIS, 1]
    right_only, left_only = (
        simulation.contact[:, 0] & ~simulation.contact[:, 1],
        ~simulation.contact[:, 0],
    )
    assert 0.015 < leftward_m[left_only].mean() - leftward_m[right_only].mean() < 0.06


def test_stride_time_variability_is_physiological():
    stride_s = np.diff(simulate([Walk(60)], 6).heel_strikes_s[0])
    assert 0.005 < stride_s.std() / stride_s.mean() < 0.04


def test_standing_and_sitting_have_small_postural_sway():
    simulation = simulate([Walk(5), Stand(20), Sit(20)], 7)
    for start_s, knee_deg in (5.5, (0, 10)), (28, (70, 110)):
        window = (simulation.time_s > start_s) & (simulation.time_s < start_s + 14)
        assert simulation.flat[window].all()
        assert 1e-4 < np.ptp(simulation.clip.origins_m[window, PELVIS], axis=0).max() < 0.02
        assert (
            knee_deg[0]
            < compute_angle_deg(simulation.clip, "knee_angle_r")[window].mean()
            < knee_deg[1]
        )


@pytest.mark.parametrize("crouch", [10, 20, 35])
def test_crouch_sets_minimum_knee_flexion(crouch):
    style = dataclasses.replace(STYLES["crouched"], crouch_deg=crouch)
    assert (
        crouch - 2
        < compute_angle_deg(generate(10.0, 8, style=style), "knee_angle_l").min()
        < crouch + 6
    )


def test_unilateral_styles_affect_one_knee():
    side = Person.from_seed(9).affected_side
    stiff, prosthetic = (generate(10.0, 9, style=s) for s in ("stiff_kneed", "prosthetic"))
    assert compute_angle_deg(stiff, f"knee_angle_{'rl'[side]}").max() < 45
    assert compute_angle_deg(stiff, f"knee_angle_{'lr'[side]}").max() > 52
    assert np.ptp(compute_angle_deg(prosthetic, f"knee_rotation_{'rl'[side]}")) < 0.1


@pytest.mark.parametrize(("style", "toe_out"), [("toe_in", -10), ("toe_out", 22)])
def test_toe_styles_set_foot_progression_angle(style, toe_out):
    simulation = simulate([Walk(10, treadmill=True)], 10, style=style)
    heading = compute_heading_deg(simulation.clip.wxyz[:, FEET]) * [-1, 1]
    assert heading[simulation.flat].mean() == pytest.approx(toe_out, abs=5)


def test_person_parameters_have_documented_distribution():
    people = [Person.from_seed(seed) for seed in range(200)]
    toe_out = np.degrees([person.toe_out_rad for person in people])
    assert (toe_out.mean(), toe_out.std()) == pytest.approx((7, 6), abs=1)
    assert np.degrees([person.pelvic_tilt_rad for person in people]).std() == pytest.approx(
        4, abs=0.6
    )


def test_motion_is_independent_of_rate_and_chunk_boundaries():
    slow, fast = (generate(70.0, 11, rate_hz) for rate_hz in (40, 200))
    assert compute_angle_between(slow.wxyz, fast.wxyz[::5]).max() < 1e-6
    jerk = np.abs(np.diff(fast.joints_m, 3, axis=0)).max(axis=(1, 2))
    assert jerk[60 * 200 - 5 : 60 * 200 + 5].max() <= jerk[: 59 * 200].max()


@pytest.mark.parametrize("seed", range(8))
def test_random_activity_sequence_is_continuous(seed):
    rng = np.random.default_rng(seed)
    choices = [*ACTIVITIES.values(), Stand(0.1), Stand(2), Walk(0.3), Run(0.5), Sit(5), Turn(5)]
    script = [choices[index] for index in rng.integers(len(choices), size=8)]
    clip = generate(script, seed, 100)
    assert len(clip) == round(100 * sum(activity.duration_s for activity in script))
    assert compute_angle_between(clip.wxyz[1:], clip.wxyz[:-1]).max() * 100 < 25


def test_mixed_activity_has_requested_duration_and_every_activity():
    script = mixed_activity(3600, 0)
    assert sum(activity.duration_s for activity in script) == pytest.approx(3600)
    assert {type(activity) for activity in script} == {Stand, Sit, Walk, Turn, Run, Stairs}


def compute_mean_cycle(clips):
    """Return (50, 6) right flexion and adduction, between the foot's most anterior positions."""
    names = "hip_flexion hip_adduction knee_angle knee_adduction ankle_angle ankle_inversion"
    cycles = []
    for clip in clips:
        pelvis_m = clip.origins_m[:, PELVIS]
        anterior = (clip.origins_m[:, RIGHT_FOOT] - pelvis_m) @ (pelvis_m[-1] - pelvis_m[0])
        peaks = find_peaks(anterior, height=0, distance=clip.rate_hz / 2)[0]
        angles_deg = np.stack([compute_angle_deg(clip, f"{n}_r") for n in names.split()], axis=1)
        cycles += [
            angles_deg[np.linspace(start, end, 50).round().astype(int)]
            for start, end in itertools.pairwise(peaks)
        ]
    return np.mean(cycles, axis=0)


def test_walking_matches_captured_walking(shared):
    with (shared / "motion" / "index.csv").open(encoding="utf-8") as file:
        rows = [
            row for row in csv.DictReader(file) if row["activity"] == "walk self-selected speed"
        ]
    captured = compute_mean_cycle(load_clip(shared / "motion" / row["path"]) for row in rows)
    captured[:, 0] += 4.5  # hip flexion: the corpus's pelvis is not level in standing
    generated = compute_mean_cycle(generate([Walk(5, 1.15)], seed) for seed in range(20))
    assert np.sqrt(((generated - captured) ** 2).mean(axis=0)).max() < 4


def test_parse_script_returns_activities():
    script = parse_script("stand 2, Walk 10 0.8 180 ,turn -90, stairs 5 -0.17")
    assert script == [Stand(2), Walk(10, 0.8, 180), Turn(-90), Stairs(5, -0.17)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Walk(5, 9), r"walk: speed_m_s=9 is outside \[0, 2.2\]"),
        (lambda: Stand(float("nan")), "duration"),
        (lambda: generate([]), "duration"),
        (lambda: generate(1e9), "duration"),
        (lambda: generate(5.0, style="limp"), "one of normal"),
        (lambda: generate(5.0, seed=-1), "seed"),
        (lambda: generate(5.0, rate_hz=0), "rate"),
        (lambda: parse_script("hop 3"), "one of stand"),
        (lambda: parse_script("walk far"), "walk SECONDS"),
    ],
)
def test_invalid_argument_is_named_in_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
