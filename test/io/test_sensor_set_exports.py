"""Bags, BVH and URDF for sensor sets other than the seven, read back by third-party programs."""

import functools

import numpy as np
import pybvh
import pytest
import yourdfpy
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from walks import simulate_cached_walk

from imu_skeleton_tracking import SEGMENTS, Parameters, Tracker, write_result
from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.timing.frames import CheckedFrames

R_BVH_WORLD = Rotation.from_matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]])
SENSOR_SETS = {  # the segments, and the chains' roots
    "leg": (("thigh_l", "shank_l", "foot_l"), ["thigh_l"]),
    "hips": (("pelvis", "thigh_r", "thigh_l"), ["pelvis"]),
    "no thighs": (("pelvis", "shank_r", "foot_r", "shank_l", "foot_l"), ["shank_r", "shank_l"]),
    "trunk": ((*SEGMENTS, "trunk"), ["pelvis"]),
}
pytestmark = pytest.mark.parametrize("name", SENSOR_SETS)


@functools.cache
def track_sensor_set(name):
    """Track with the true mountings. The trunk's sensor is a copy of the pelvis's."""
    simulation, parameters = simulate_cached_walk(), Parameters(segments=SENSOR_SETS[name][0])
    source, tracker = simulation.checked_frames[:1000], Tracker(parameters)
    sensors = [SEGMENTS.index(n.replace("trunk", "pelvis")) for n in tracker.model.segment_names]
    frames = CheckedFrames(source.time_s, source.samples[:, sensors], source.condition[:, sensors])
    tracker.update(frames[:900])
    covariance = np.tile(0.05**2 * np.eye(3), (len(sensors), 1, 1))
    wxyz, variances = simulation.mounting_wxyz[sensors], np.ones((len(sensors), 6))
    tracker.set_mountings(Mountings(wxyz, covariance, variances, tracker.epochs))
    motion = tracker.update(frames[900:])
    assert np.isfinite(motion.position_m[:, motion.is_active]).all()
    return Result(motion, motion.time_s, frames, tracker.calibration(), ())


def get_active_names(motion):
    return np.array(motion.model.segment_names)[motion.is_active].tolist()


def read_bvh_positions_m(path):
    """Return each joint's positions (T, 3) in the world, by the BVH specification."""
    hierarchy, _, table = path.read_text().partition("MOTION")
    columns = iter(np.loadtxt(table.splitlines()[3:]).T)
    stack, positions_m = [(Rotation.identity(), np.zeros(3))], {}
    for keyword, *words in map(str.split, hierarchy.splitlines()):
        if keyword in ("ROOT", "JOINT", "End"):
            joint_name = words[0]
            stack.append(stack[-1])
        elif keyword == "OFFSET":
            offset_cm = np.array(words, float)
        elif keyword == "CHANNELS":
            values = np.stack([next(columns) for _ in words[1:]], axis=1)
            rotation, position_cm = stack[-1]
            position_cm = position_cm + rotation.apply(
                values[:, :3] if len(words) > 4 else offset_cm
            )
            axes = "".join(word[0] for word in words[-3:])
            stack[-1] = rotation * Rotation.from_euler(axes, values[:, -3:], True), position_cm
            positions_m[joint_name] = R_BVH_WORLD.inv().apply(position_cm) / 100
        elif keyword == "}":
            stack.pop()
    assert next(columns, None) is None
    return positions_m


def test_bvh_has_active_segments_at_their_positions(name, tmp_path):
    result, path = track_sensor_set(name), tmp_path / "walk.bvh"
    assert write_result(result, path) == ()
    motion, names = result.motion, get_active_names(result.motion)
    positions_m = read_bvh_positions_m(path)
    if len(SENSOR_SETS[name][1]) > 1:
        assert not positions_m.pop("odom").any()
    else:  # pybvh reads position channels only on the root
        assert pybvh.read_bvh_file(path).joint_names == names
    assert list(positions_m) == names
    # The tolerance covers bone lengths that change during live tracking.
    actual_m = np.stack(list(positions_m.values()), axis=1)
    np.testing.assert_allclose(actual_m, motion.position_m[:, motion.is_active], atol=0.01)


def test_urdf_has_active_joints_with_their_rotations(name, tmp_path):
    result, roots = track_sensor_set(name), SENSOR_SETS[name][1]
    write_result(result, tmp_path / "wearer.urdf")
    robot, motion = yourdfpy.URDF.load(str(tmp_path / "wearer.urdf")), result.motion
    assert robot.validate()
    assert robot.base_link == f"human_{roots[0] if len(roots) == 1 else 'odom'}"
    angles_rad = dict(zip(motion.model.angle_names, motion.angles_rad[-1], strict=True))
    angles_rad = {name: value for name, value in angles_rad.items() if np.isfinite(value)}
    assert [j.name for j in robot.robot.joints if j.type == "continuous"] == list(angles_rad)
    robot.update_cfg(angles_rad)
    for index, segment in enumerate(motion.model.segments):
        if motion.is_active[index] and segment.name not in roots:
            pose = robot.get_transform(f"human_{segment.name}", f"human_{segment.parent}")
            expected = Rotation.from_quat(motion.in_parent[-1, index, 3:]).as_matrix()
            np.testing.assert_allclose(pose[:3, :3], expected, atol=1e-6)


def test_bag_has_each_chain_under_odom_frame(name, tmp_path):
    result, path = track_sensor_set(name), tmp_path / "walk.mcap"
    write_result(result, path)
    with AnyReader([path]) as reader:
        latest = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
    motion, roots = result.motion, SENSOR_SETS[name][1]
    expected_parents = {
        f"human_{segment.name}": f"human_{'odom' if segment.name in roots else segment.parent}"
        for segment in motion.model.segments
        if segment.name in get_active_names(motion)
    }
    transforms = latest["/tf"].transforms
    assert {item.child_frame_id: item.header.frame_id for item in transforms} == expected_parents
    heights_m = [item.transform.translation.z for item in transforms]
    assert heights_m == motion.in_parent[-1, motion.is_active, 2].tolist()
    joint_state, markers = latest["/skeleton/joint_states"], latest["/skeleton/markers"].markers
    assert tuple(joint_state.name) == motion.model.angle_names
    np.testing.assert_array_equal(joint_state.position, motion.angles_rad[-1])
    deviations_rad = latest["/skeleton/joint_uncertainty"].position
    np.testing.assert_array_equal(deviations_rad, motion.angle_std_rad[-1])
    assert {(m.header.frame_id, m.action) for m in markers} == {(f, 0) for f in expected_parents}
