"""Real node processes, and a test node that feeds and records them. Every wait has a condition."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from imu_skeleton_msgs.msg import SegmentStatus
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import Imu, JointState
from tf2_msgs.msg import TFMessage

from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.io.wire import ImuPacker, unpack_imu
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.ros.motion_recorder import MotionRecorder
from imu_skeleton_tracking.ros.parameters import IMU_TOPICS
from imu_skeleton_tracking.ros.player import Player
from imu_skeleton_tracking.ros.process import create_executor
from imu_skeleton_tracking.ros.process_supervisor import create_node_command, terminate_processes
from imu_skeleton_tracking.ros.schedule import create_schedule
from imu_skeleton_tracking.ros.stamps import get_stamp_ns
from imu_skeleton_tracking.ros.tracker_client import TrackerClient

ROOT = Path(__file__).parents[2]
TIMEOUT_S = 120.0
FLEXION_ANGLES = slice(0, None, 3)
_namespace_counter = itertools.count()


class MessageLog:
    """All messages received on a topic. They are deserialized on access."""

    def __init__(self, node, message_type, topic, qos):
        self._message_type, self._messages = message_type, []
        node.create_subscription(message_type, topic, self._messages.append, qos, raw=True)

    def __len__(self):
        return len(self._messages)

    def __getitem__(self, index):
        if isinstance(index, slice):
            return [deserialize_message(data, self._message_type) for data in self._messages[index]]
        return deserialize_message(self._messages[index], self._message_type)


class RosHarness(contextlib.ExitStack):
    """One wearer's namespace. While it waits, the playback of `background` continues too."""

    def __init__(self, frame_prefix=None, background=None, namespace=None, sensor_set=SEGMENTS):
        super().__init__()
        self.sensor_set = ModelParameters(sensor_set)
        unique_name = f"wearer_{os.getpid()}_{next(_namespace_counter)}"
        self.namespace = unique_name if namespace is None else namespace
        self.frame_prefix = frame_prefix or f"{unique_name}_"
        self.node, self._background = Node("probe", namespace=self.namespace), background
        self._executor = self.enter_context(create_executor(self.node))
        self.client = TrackerClient(self.node, self._advance_playback)
        self.recorder = MotionRecorder(self.node, LOWER_BODY)
        self.joint_states = self.record_topic(JointState, "skeleton/joint_states")
        self.tf = self.record_topic(TFMessage, "/tf")
        self.diagnostics = self.record_topic(DiagnosticArray, "/diagnostics")
        self._processes = []
        self.player = self.walk = self.playback = None

    def spin_once(self, timeout_s):
        if self._background is None:
            return self._executor.spin_once(timeout_s)
        self._background._advance_playback(timeout_s)
        for _ in range(30):
            self._executor.spin_once(0.0)

    def record_topic(self, message_type, topic, qos=1000):
        return MessageLog(self.node, message_type, topic, qos)

    def record_pelvis_imu(self):
        return self.record_topic(Imu, "imu_pelvis/data_raw", qos_profile_sensor_data)

    def start_process(self, command, **options):
        """Start it in a new process group, which is killed when the harness exits."""
        process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
        self.callback(_terminate_process_group, process)
        self._processes.append(process)
        return process

    def start_node(self, name, **parameters):
        arguments = ["-r", f"__ns:=/{self.namespace}"]
        for key, value in {"frame_prefix": self.frame_prefix, **parameters}.items():
            arguments += ["-p", f"{key}:={value}"]
        return self.start_process(create_node_command(name, arguments))

    def start_cli(self, subcommand, *arguments, **options):
        command = [sys.executable, "-m", "imu_skeleton_tracking", subcommand]
        return self.start_process([*command, "--namespace", self.namespace, *arguments], **options)

    def start_live(self, *arguments):
        process = self.start_cli("live", "-p", f"frame_prefix:={self.frame_prefix}", *arguments)
        self.wait_until(self.client.are_nodes_running)
        return process

    def start_playback(self, walk, recording=None):
        """From now on, `recording` or else that of `walk` is published during each wait."""
        self.walk, self.player = walk, self.player or Player(self.node, SEGMENTS, self.spin_once)
        assert self.player.wait_for_subscribers(TIMEOUT_S)
        self.playback = self.player.start_playback(
            create_schedule(recording or walk.recording, SEGMENTS)
        )

    def stop_playback(self):
        self.playback = None

    def _advance_playback(self, timeout_s):
        if self.playback is None or next(self.playback.progress_s, None) is None:
            self.spin_once(timeout_s)

    def wait_until(self, condition, timeout_s=TIMEOUT_S):
        """Fail on timeout, or as soon as one of the started processes fails."""

        def check_condition():
            failed = [process.args for process in self._processes if (process.poll() or 0) > 0]
            assert not failed, failed
            return condition()

        is_met = self.client.wait_until(check_condition, timeout_s)
        assert is_met, [(s.segment, s.state, s.reason) for s in self.segments.values()]

    def spin_for(self, duration_s):
        deadline_s = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() > deadline_s, duration_s + 1)

    def wait_for_joint_states(self, count):
        """Return the next `count` joint states."""
        first = len(self.joint_states)
        self.wait_until(lambda: len(self.joint_states) >= first + count)
        return self.joint_states[first : first + count]

    def measure_flexion_error_deg(self, frame_count=50, walk=None, stamp_offset_ns=None):
        """Return the RMS error over the next `frame_count` frames that have every joint.

        A loaded machine can stall the player, and the sensors are then correctly reported as lost.
        """
        states = []
        for _ in range(10):
            self.wait_until(self.has_all_joints)
            received = self.wait_for_joint_states(frame_count)
            states += [state for state in received if self._has_active_joints(state)]
            if len(states) >= frame_count:
                break
        assert len(states) >= frame_count, "joints are withheld repeatedly"
        truth = (walk or self.walk).truth
        offset_ns = self.playback.stamp_offset_ns if stamp_offset_ns is None else stamp_offset_ns
        time_s = [(get_stamp_ns(state.header.stamp) - offset_ns) * 1e-9 for state in states]
        rows = np.searchsorted(truth.time_s, np.array(time_s) - 1e-4)
        assert all(tuple(state.name) == ANGLE_NAMES for state in states)
        error_rad = np.array([state.position for state in states]) - truth.angles_rad[rows]
        return np.degrees(
            np.sqrt(np.mean(error_rad[:, FLEXION_ANGLES][:, self.sensor_set.is_joint_active] ** 2))
        )

    def has_all_joints(self):
        return len(self.joint_states) and self._has_active_joints(self.joint_states[-1])

    def _has_active_joints(self, state):
        is_given = np.isfinite(state.position).reshape(-1, 3).all(axis=1)
        return np.array_equal(is_given, self.sensor_set.is_joint_active)

    @property
    def segments(self):
        return {s.segment: s for s in self.client.status.segments} if self.client.status else {}

    def has_state(self, state, segments=None):
        """`segments` defaults to the active ones."""
        sensor_set = self.sensor_set
        segments = segments or itertools.compress(
            sensor_set.model.segment_names, sensor_set.is_active
        )
        return bool(self.segments) and all(self.segments[s].state == state for s in segments)

    def is_calibrated(self):
        return self.has_state(SegmentStatus.CALIBRATED)

    def get_epochs(self):
        return np.array([status.epoch for status in self.segments.values()])

    def get_diagnostic(self, name):
        """Return the latest entry of this name from this wearer's tracker, or None."""
        full_name = f"{self.namespace}/tracker_node: {name}".lstrip("/")
        entries = [entry for array in self.diagnostics[-4:] for entry in array.status]
        return next((entry for entry in reversed(entries) if entry.name == full_name), None)

    def get_transforms(self, first_index=0):
        """Return this wearer's transforms, from the message at `first_index` on."""
        transforms = (item for message in self.tf[first_index:] for item in message.transforms)
        return [item for item in transforms if item.child_frame_id.startswith(self.frame_prefix)]


def infer_stamp_offset_ns(pelvis_imu, frames):
    """Return what a player adds to the stamps of `frames`, from one of its pelvis messages."""
    sample = unpack_imu(serialize_message(pelvis_imu))[2]
    row = np.abs(frames.samples[:, LOWER_BODY.pelvis] - sample).sum(axis=1).argmin()
    return get_stamp_ns(pelvis_imu.header.stamp) - round(frames.time_s[row] * 1e9)


def write_imu_bag(path, frames, start_ns):
    typestore, pack_imu = get_typestore(Stores.ROS2_JAZZY), ImuPacker("imu")
    with Writer(path, version=9) as bag:
        connections = [
            bag.add_connection(f"/{topic}", "sensor_msgs/msg/Imu", typestore=typestore)
            for topic in IMU_TOPICS
        ]
        for time_s, samples in zip(frames.time_s, frames.samples.tolist(), strict=True):
            stamp_ns = start_ns + round(time_s * 1e9)
            for connection, sample in zip(connections, samples, strict=True):
                bag.write(connection, stamp_ns + 1_000_000, pack_imu(pack_stamp(stamp_ns), sample))


def _terminate_process_group(process):
    terminate_processes([process])
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def find_child_pid(parent, node_name):
    """Return the id of the child of `parent` that runs this node, or None."""
    for directory in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent_id = int((directory / "stat").read_text().rpartition(")")[2].split()[1])
            if parent_id == parent.pid and node_name in (directory / "cmdline").read_text():
                return int(directory.name)
    return None
