"""The nodes' CPU, latency, start time and memory, beside an empty rclpy relay in the same run.

    scripts/ros-env python benchmarks/node.py

One generator feeds a simulated walk in real time to each node under test, interleaved by frame, so
that all run under the same load. Latency is from just before it publishes a frame's last Imu until
it receives that frame's /tf. CPU counts every thread of a process.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from imu_skeleton_msgs.msg import Activity, GaitState, SkeletonStatus
from imu_skeleton_msgs.srv import CalibrationFile
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.io.wire import ImuPacker
from imu_skeleton_tracking.ros import process
from imu_skeleton_tracking.ros.parameters import IMU_TOPICS
from imu_skeleton_tracking.ros.process_supervisor import create_node_command, terminate_processes
from imu_skeleton_tracking.ros.topics import MOUNTINGS_TOPIC
from imu_skeleton_tracking.simulation import Slip, simulate

SEED = 77
STANDING_S, CALIBRATING_S = 2.0, 8.0
OTHER_TOPICS = {
    "skeleton/joint_states": JointState,
    "skeleton/joint_uncertainty": JointState,
    "skeleton/activity": Activity,
    "skeleton/odom": Odometry,
    "skeleton/gait": GaitState,
    "skeleton/status": SkeletonStatus,
    "skeleton/markers": MarkerArray,
    "/diagnostics": DiagnosticArray,
}
HEADER_STAMP, FIRST_TRANSFORM_STAMP = slice(4, 12), slice(8, 16)
Row = tuple[str, str, str, str]


def read_cpu_s(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) * 1e-9


def read_peak_memory_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@dataclass(frozen=True)
class NodeMeasurement:
    cpu_fraction: float  # as a fraction of one core
    latency_ms: np.ndarray  # of the received frames
    frame_count: int

    def format_latency(self) -> str:
        if not len(self.latency_ms):
            return "no frame received"
        return "{:.2f} / {:.2f} ms".format(*np.percentile(self.latency_ms, [50, 99]))

    def format_load(self) -> str:
        lost = self.frame_count - len(self.latency_ms)
        return f"{self.cpu_fraction:.0%} of a core, {lost} of {self.frame_count} frames lost"


class LoadGenerator(contextlib.ExitStack):
    """Each node under test has its own namespace. The calibration node shares the tracker's."""

    def __init__(
        self,
        node_names: Sequence[str],
        rate_hz: float,
        duration_s: float,
        slips: Sequence[Slip] = (),
    ) -> None:
        super().__init__()
        self.rate_hz, self.pids, self.ready_s = rate_hz, {}, {}
        walk = simulate(duration_s + 1, seed=SEED, rate_hz=rate_hz, slips=slips)
        self._samples = walk.frames.samples
        self._frame, self._origin_ns, self._arrivals, self._children = 0, 0, {}, []
        self.node = process.create_tool_node("bench")
        self._spin_once = self.enter_context(process.create_executor(self.node)).spin_once
        self.callback(terminate_processes, self._children)
        self.node.create_subscription(TFMessage, "/tf", self._on_tf, 1000, raw=True)
        self._publishers = {
            name: [
                self.node.create_publisher(Imu, f"/{name}/{topic}", qos_profile_sensor_data)
                for topic in IMU_TOPICS
            ]
            for name in node_names
        }

    def __enter__(self) -> "LoadGenerator":
        for name, publishers in self._publishers.items():
            self._start_node(name, name, lambda p=publishers: p[-1].get_subscription_count())
        if "tracker" in self._publishers:
            topic = f"/tracker/{MOUNTINGS_TOPIC}"
            self._start_node("calibration", "tracker", lambda: self.node.count_publishers(topic))
        time.sleep(0.5)
        return self

    def _on_tf(self, data: bytes) -> None:
        self._arrivals.setdefault(data[FIRST_TRANSFORM_STAMP], time.time_ns())

    def time_joint_states(self) -> None:
        """Take the tracker's arrivals from its joint states, which follow each frame's `/tf`."""

        def on_joint_state(data: bytes) -> None:
            self._arrivals.setdefault(data[HEADER_STAMP], time.time_ns())

        topic = "/tracker/skeleton/joint_states"
        self.node.create_subscription(JointState, topic, on_joint_state, 1000, raw=True)

    def _start_node(self, name: str, namespace: str, is_ready: Callable[[], int]) -> None:
        arguments = ["--log-level", "error", "-r", f"__ns:=/{namespace}"]
        script = Path(__file__).with_name(f"node_{name}.py")
        script_command = [sys.executable, str(script), "--ros-args", *arguments]
        start_s = time.monotonic()
        child = subprocess.Popen(
            script_command if script.exists() else create_node_command(f"{name}_node", arguments)
        )
        self._children.append(child)
        while not is_ready():
            if child.poll() is not None:
                raise click.ClickException(f"the {name} node has exited")
            time.sleep(0.01)
        self.pids[name], self.ready_s[name] = child.pid, time.monotonic() - start_s

    def _publish_frames(self, count: int) -> Iterator[tuple[str, bytes, int]]:
        """Yield each frame's node name and stamp, and the time just before its last message."""
        pack_imu, period_ns = ImuPacker("imu"), round(1e9 / self.rate_hz)
        self._origin_ns = self._origin_ns or time.time_ns()
        for frame in range(self._frame, self._frame + count):
            for slot, (name, publishers) in enumerate(self._publishers.items()):
                due_ns = self._origin_ns + round((frame + slot / len(self._publishers)) * period_ns)
                stamp = pack_stamp(due_ns)
                self._spin_once(0.0)
                while (remaining_ns := due_ns - time.time_ns()) > 0:
                    self._spin_once(remaining_ns * 1e-9)
                messages = [pack_imu(stamp, sample) for sample in self._samples[frame].tolist()]
                for publisher, message in zip(publishers, messages, strict=True):
                    sent_ns = time.time_ns()
                    publisher.publish(message)
                yield name, stamp, sent_ns
        self._frame += count

    def measure_interval(self, duration_s: float) -> dict[str, NodeMeasurement]:
        count = round(duration_s * self.rate_hz)
        before_s = {name: read_cpu_s(pid) for name, pid in self.pids.items()}
        sent = list(self._publish_frames(count))
        used_s = {name: read_cpu_s(pid) - before_s[name] for name, pid in self.pids.items()}
        list(self._publish_frames(round(0.2 * self.rate_hz)))  # until the last transforms arrive
        delays_ms = {name: [] for name in self.pids}
        for name, stamp, sent_ns in sent:
            if stamp in self._arrivals:
                delays_ms[name].append((self._arrivals[stamp] - sent_ns) * 1e-6)
        return {
            name: NodeMeasurement(used_s[name] / duration_s, np.array(delays_ms[name]), count)
            for name in self.pids
        }


def measure_nodes(
    node_names: Sequence[str], rate_hz: float, duration_s: float
) -> dict[str, NodeMeasurement]:
    with LoadGenerator(
        node_names, rate_hz, STANDING_S + CALIBRATING_S + duration_s + 1
    ) as generator:
        generator.measure_interval(STANDING_S + CALIBRATING_S if "tracker" in node_names else 1.0)
        return generator.measure_interval(duration_s)


def format_latency_row(measurements: dict[str, NodeMeasurement], rate_hz: float) -> Row:
    name = f"Last Imu to `/tf` at {rate_hz:g} Hz, p50 / p99"
    tracker, relay = measurements["tracker"], measurements["relay"]
    return name, "≤ 0.7 ms / the relay's", tracker.format_latency(), relay.format_latency()


def format_cpu_row(
    name: str, target: str, measurements: dict[str, NodeMeasurement], node_name: str
) -> Row:
    node_us, relay_us = (1e4 * measurements[key].cpu_fraction for key in (node_name, "relay"))
    return name, target, f"{node_us:.0f} µs ({node_us / relay_us:.0%})", f"{relay_us:.0f} µs"


def measure_rows_at_100_hz(duration_s: float) -> Iterator[Row]:
    length_s = STANDING_S + CALIBRATING_S + 2 * duration_s + 2
    with LoadGenerator(("tracker", "relay", "floor"), 100, length_s) as generator:
        generator.measure_interval(STANDING_S)
        calibrating, tf_only = (
            generator.measure_interval(CALIBRATING_S),
            generator.measure_interval(duration_s),
        )
        for topic, message_type in OTHER_TOPICS.items():
            name = topic if topic.startswith("/") else f"/tracker/{topic}"
            generator.node.create_subscription(message_type, name, len, 100, raw=True)
        generator.measure_interval(0.5)
        all_topics = generator.measure_interval(duration_s)
        peaks = [
            f"{read_peak_memory_mb(generator.pids[name]):.0f} MB"
            for name in ("tracker", "relay", "calibration")
        ]
    name = "`tracker_node` CPU a frame at 100 Hz, `/tf` subscribed"
    yield format_cpu_row(name, "≤ 35% of the relay", tf_only, "tracker")
    yield format_cpu_row("The same, every topic subscribed", "≤ 50%", all_topics, "tracker")
    yield format_cpu_row(
        "A node that only passes bytes, on the same executor", "", tf_only, "floor"
    )
    name, cpu_fraction = (
        "`calibration_node` CPU",
        [s["calibration"].cpu_fraction for s in (calibrating, all_topics)],
    )
    yield f"{name}, first {CALIBRATING_S:g} s of walking", "≤ 5%", f"{cpu_fraction[0]:.1%}", ""
    yield f"{name}, later", "≤ 2%", f"{cpu_fraction[1]:.1%}", ""
    yield "`tracker_node` ready", "≤ 2 s", f"{generator.ready_s['tracker']:.1f} s", ""
    yield "`tracker_node` peak memory", "≤ 250 MB", *peaks[:2]
    yield "`calibration_node` peak memory", "≤ 200 MB", peaks[2], ""
    yield format_latency_row(tf_only, 100)


def measure_worst_latency() -> Iterator[Row]:
    """`/tf` is silent until the first calibration, so the joint states time every frame here."""
    start_s, phase_s = STANDING_S + CALIBRATING_S, 6.0
    slips = [Slip("thigh_r", start_s + 1, axis=(0, 1, 0))]
    with (
        LoadGenerator(("tracker", "relay"), 100, start_s + 3 * phase_s + 1, slips) as generator,
        tempfile.TemporaryDirectory() as directory,
    ):
        node = generator.node
        generator.time_joint_states()
        clients = {
            name: node.create_client(CalibrationFile, f"/tracker/skeleton/{name}_calibration")
            for name in ("save", "load")
        }
        time.sleep(1)
        phases = {"start": generator.measure_interval(start_s)}
        phases["slip"] = generator.measure_interval(phase_s)
        for name, client in clients.items():
            future = client.call_async(CalibrationFile.Request(path=f"{directory}/wearer.yaml"))
            phases[name] = generator.measure_interval(phase_s)
            if not (future.done() and future.result().success):
                raise click.ClickException(f"{name} failed: {future.result()}")
    worst_ms = (
        ", ".join(f"{phase[name].latency_ms.max():.1f}" for phase in phases.values()) + " ms"
        for name in ("tracker", "relay")
    )
    yield f"Worst latency through {', '.join(phases)}", "≤ the relay's + 2 ms", *worst_ms


def measure_rows(rate_hz: float, duration_s: float) -> Iterator[Row]:
    if rate_hz == 100:
        yield from measure_rows_at_100_hz(duration_s)
        yield from measure_worst_latency()
    elif rate_hz < 1000:
        yield format_latency_row(measure_nodes(("tracker", "relay"), rate_hz, duration_s), rate_hz)
    else:  # both nodes together would exceed the frame period
        loads = [
            measure_nodes([name], rate_hz, duration_s)[name].format_load()
            for name in ("tracker", "relay")
        ]
        yield f"Seven sensors at {rate_hz / 1000:g} kHz", "no frame lost, < 60%", *loads


@click.command()
@click.option("--seconds", default=20.0, help="How long each figure is measured.")
@click.option("--rate", "rates_hz", type=float, multiple=True, default=(100, 400, 1000))
def main(seconds: float, rates_hz: tuple[float, ...]) -> None:
    process.isolate_ros_graph()
    print(f"| What (ROS 2 {os.environ.get('ROS_DISTRO')}) | Target | Ours | Empty relay |")
    print("|---|---|---|---|")
    for rate_hz in rates_hz:
        with process.create_ros_context([]):
            for row in measure_rows(rate_hz, seconds):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
