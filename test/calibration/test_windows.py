import dataclasses

import numpy as np
import pytest

from imu_skeleton_tracking.calibration.network.windows import WindowBuffer
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, to_matrix

LEVER_ARM_M = np.array([0.1, 0.0, 0.0])


def create_state(start_s, end_s, rate_hz=25, epoch=(1,) * 7, group=(0,) * 7):
    """Sensors that rotate about Z at 1 rad/s and move along X at 1 m/s."""
    time_s = np.arange(round(start_s * rate_hz), round(end_s * rate_hz)) / rate_hz
    signs = (-1.0) ** np.arange(len(time_s))[:, None]  # either sign is the same rotation
    flags = np.zeros((len(time_s), 7), bool)
    return ChainState(
        time_s,
        np.repeat((from_axis_angle(2, time_s) * signs)[:, None], 7, axis=1),
        np.repeat(np.outer(time_s, [1, 0, 0])[:, None], 7, axis=1),
        np.zeros((len(time_s), 7, 3)),
        flags,
        flags,
        np.tile(LEVER_ARM_M, (6, 2, 1)),
        np.eye(36),
        np.array(epoch),
        np.array(group),
    )


def extract_windows(*states):
    buffer = WindowBuffer(LOWER_BODY)
    for state in states:
        buffer.add_state(state)
    return buffer.get_latest_windows()


@pytest.mark.parametrize("rate_hz", [20, 25, 33.3, 100])
def test_window_is_the_last_second_at_any_rate(rate_hz):
    states = [create_state(start, start + 0.2, rate_hz) for start in np.arange(0, 3, 0.2)]
    (window,) = extract_windows(*states)
    assert window.time_s == states[-1].time_s[-1]
    time_s = window.time_s + np.linspace(-0.9, 0, 10)
    R = to_matrix(from_axis_angle(2, time_s))
    assert window.R_world_imu[:, 4] == pytest.approx(R, abs=1e-5)
    expected_m = np.outer(time_s, [1, 0, 0]) + R @ LEVER_ARM_M
    assert window.joint_position_m[:, 2] == pytest.approx(expected_m, abs=1e-5)


def test_no_window_before_one_second_of_samples():
    assert extract_windows() == []
    assert extract_windows(create_state(0, 0)) == []
    assert extract_windows(create_state(0, 0.8)) == []


@pytest.mark.parametrize("restart_s", [0.0, 2.3, 500.0])
def test_window_spans_no_time_discontinuity(restart_s):
    assert extract_windows(create_state(0, 2), create_state(restart_s, restart_s + 0.8)) == []
    assert len(extract_windows(create_state(0, 2), create_state(restart_s, restart_s + 1))) == 1


def test_sensor_is_absent_for_a_second_after_its_epoch_changes():
    new_epoch = (1, 1, 1, 2, 1, 1, 1)
    (window,) = extract_windows(create_state(0, 2), create_state(2, 2.8, epoch=new_epoch))
    assert np.flatnonzero(~window.is_present).tolist() == [3]
    assert np.isnan(window.R_world_imu[:, 3]).all()
    assert np.flatnonzero(np.isnan(window.joint_position_m[0, :, 0])).tolist() == [2]
    (window,) = extract_windows(create_state(0, 2), create_state(2, 3, epoch=new_epoch))
    assert window.is_present.all()


def test_each_group_of_two_or_more_gets_its_own_window():
    state = create_state(0, 2, group=(0, UNTRACKED, 2, 2, 0, UNTRACKED, 6))
    wxyz = state.imu_wxyz.copy()
    wxyz[:, 1], wxyz[:, 5] = 0.0, np.nan
    windows = extract_windows(dataclasses.replace(state, imu_wxyz=wxyz))
    assert [np.flatnonzero(window.is_present).tolist() for window in windows] == [[0, 4], [2, 3]]
