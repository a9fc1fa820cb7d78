import itertools

import numpy as np
import pytest

from imu_skeleton_tracking.kinematics.segment_state import SegmentState, Tracking
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle
from imu_skeleton_tracking.supervision.state_machine import (
    IN_USE,
    TRANSITIONS,
    Action,
    Event,
    MountingState,
    Phase,
    SensorStateMachine,
    compute_public_state,
)
from imu_skeleton_tracking.timing.frames import Condition

COVARIANCE = 0.05**2 * np.eye(3)
LOADS = (Event.LOAD, Event.LOAD_FIXED)
GIVEN = (SegmentState.UNVERIFIED, SegmentState.CALIBRATED)


def create_mounting(angle_deg, variance_ratio=1.0):
    return from_axis_angle(1, np.radians(angle_deg)), variance_ratio * COVARIANCE


def offer_estimate(machine, angle_deg, variance_ratio=1.0, now_s=0.0):
    mounting = create_mounting(angle_deg, variance_ratio)
    if event := machine.classify_estimate(*mounting, now_s):
        machine.handle_event(event, *mounting)
    return machine.state.phase


def create_machine(event):
    machine = SensorStateMachine(epoch=1)
    machine.handle_event(event, *create_mounting(0))
    return machine


def test_every_phase_is_reachable_and_can_reach_calibrated():
    assert {phase for phase, _ in TRANSITIONS.values()} == set(Phase) - {Phase.ABSENT}
    for phase in set(Phase) - {Phase.ABSENT, Phase.FIXED, Phase.DISPLACED, Phase.LATCHED}:
        after, _ = TRANSITIONS[phase, Event.BETTER_ESTIMATE, False]
        assert after in (Phase.CALIBRATED, Phase.VERIFIED)
    assert TRANSITIONS[Phase.LATCHED, Event.PROBATION_PASSED, False][0] == Phase.SLIPPED


@pytest.mark.parametrize("seed", range(5))
def test_no_sequence_of_events_changes_a_frozen_mounting(seed):
    rng, events = np.random.default_rng(seed), [event for event in Event if event not in LOADS]
    for _ in range(50):
        machine = create_machine(Event.BETTER_ESTIMATE)
        machine.freeze_mounting(expected_wxyz := machine.state.wxyz)
        for index in rng.integers(len(events), size=8):
            machine.handle_event(events[index], *create_mounting(3))
            assert machine.state.is_empty or (machine.state.wxyz == expected_wxyz).all()


def test_only_phases_with_a_mounting_keep_one():
    for (phase, _, _), (next_phase, action) in TRANSITIONS.items():
        assert MountingState(0, next_phase).is_empty == (action == Action.DISCARD)
        assert action != Action.KEEP or not MountingState(0, phase).is_empty


def test_segment_is_given_only_with_a_mounting_a_heading_and_usable_samples():
    for phase, condition, tracking in itertools.product(Phase, Condition, Tracking):
        if compute_public_state(phase, condition, tracking) in GIVEN:
            assert phase in IN_USE and tracking != Tracking.NONE and condition < Condition.LOST


def test_estimate_replaces_the_mounting_unless_it_is_much_worse():
    machine = create_machine(Event.BETTER_ESTIMATE)
    offer_estimate(machine, 2, variance_ratio=1.4)
    offer_estimate(machine, 4, variance_ratio=3.0)
    np.testing.assert_array_equal(machine.state.wxyz, create_mounting(2)[0])


@pytest.mark.parametrize(
    ("angle_deg", "expected"),
    [(5, Phase.VERIFIED), (12, Phase.UNVERIFIED), (25, Phase.SLIPPED)],
)
def test_loaded_mounting_is_confirmed_disputed_or_dropped(angle_deg, expected):
    assert offer_estimate(create_machine(Event.LOAD), angle_deg) == expected


def test_disputed_mounting_is_dropped_after_the_timeout():
    machine = create_machine(Event.LOAD)
    phases = [offer_estimate(machine, 12, now_s=now_s) for now_s in (10.0, 14.9, 15.0, 15.2)]
    assert phases == [Phase.UNVERIFIED, Phase.UNVERIFIED, Phase.SLIPPED, Phase.CALIBRATED]


def test_frozen_mounting_is_suspended_by_a_fault_until_an_estimate_confirms_it():
    machine = create_machine(Event.BETTER_ESTIMATE)
    machine.freeze_mounting(machine.state.wxyz)
    machine.handle_event(Event.SIGNAL_FAULT)
    assert machine.state.phase == Phase.SUSPENDED and not machine.state.is_in_use
    assert offer_estimate(machine, 3) == Phase.CALIBRATED
    np.testing.assert_array_equal(machine.state.wxyz, create_mounting(0)[0])


@pytest.mark.parametrize("seed", range(5))
def test_no_sequence_of_events_changes_a_fixed_mounting(seed):
    rng, events = np.random.default_rng(seed), [event for event in Event if event not in LOADS]
    machine = create_machine(Event.LOAD_FIXED)
    for index in rng.integers(len(events), size=200):
        machine.handle_event(events[index], *create_mounting(3))
        np.testing.assert_array_equal(machine.state.wxyz, create_mounting(0)[0])


def test_fixed_mounting_is_withheld_only_by_an_estimate_that_is_certain():
    machine = create_machine(Event.LOAD_FIXED)
    assert offer_estimate(machine, 30, variance_ratio=16.0) == Phase.FIXED
    assert offer_estimate(machine, 30) == Phase.DISPLACED
    assert offer_estimate(machine, 12) == Phase.DISPLACED
    assert offer_estimate(machine, 3) == Phase.FIXED
