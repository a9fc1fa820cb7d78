"""One simulated walk in every input format, for `commands.py`."""

import itertools
import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.io.motion_table import write_motion_table
from imu_skeleton_tracking.io.readers.imu_table import CHANNELS
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.pipeline import track
from imu_skeleton_tracking.simulation import generate, simulate
from imu_skeleton_tracking.timing.frames import Frames

_IMU_TYPE = "sensor_msgs/msg/Imu"
_XSENS_COLUMNS = ["PacketCounter", "SampleTimeFine"] + [
    f"{q}_{a}" for q in ("Acc", "Gyr") for a in "XYZ"
]
_INCREMENT_COLUMNS = ["SampleTimeFine", "dq_W", "dq_X", "dq_Y", "dq_Z", "dv[1]", "dv[2]", "dv[3]"]
_XIMU3_COLUMNS = ["Timestamp (us)"] + [
    f"{quantity} {axis} ({unit})"
    for quantity, unit in (("Accelerometer", "g"), ("Gyroscope", "deg/s"))
    for axis in "XYZ"
]


def write_inputs(directory: Path, duration_s: float, case_names: Sequence[str]) -> None:
    """The inputs that are slow to write are left out unless one of `case_names` needs them."""
    simulation = simulate(duration_s)
    write_imu_csv(simulation.frames, directory / "imu.csv")
    _write_vendor_files(simulation.frames, directory)
    _write_other_layouts(simulation.frames, directory)
    if "read workbook" in case_names:
        pl.read_csv(directory / "imu.csv").write_excel(directory / "imu.xlsx")
    if "read APDM HDF5" in case_names:
        _write_hdf5(simulation.frames, directory / "apdm.h5")
    if any("bag" in name for name in case_names):
        _write_bags(simulation.frames, directory)
        content = next((directory / "mcap").glob("*.mcap")).read_bytes()
        (directory / "truncated.mcap").write_bytes(content[: len(content) * 9 // 10])
    if all(name.startswith("read") for name in case_names):
        return
    _write_motion(directory / "motion", duration_min=round(duration_s))
    result = track(simulation.recording)
    write_motion_table(result.motion, directory / "result.csv")
    (directory / "result.pickle").write_bytes(pickle.dumps(result))


def _write_text(
    path: Path, preamble: str, names: Sequence[str], columns: Sequence[np.ndarray]
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pl.DataFrame(dict(zip(names, columns, strict=True)))
    path.write_text(preamble + table.write_csv(float_precision=6), encoding="utf-8")


def _write_vendor_files(frames: Frames, directory: Path) -> None:
    counter, time_us = np.arange(len(frames.time_s)), np.rint(frames.time_s * 1e6).astype(int)
    for index, segment in enumerate(SEGMENTS):
        force, rate = frames.samples[:, index, :3].T, frames.samples[:, index, 3:].T
        xsens = [counter % 2**16, time_us // 100, *force, *rate]
        _write_text(
            directory / "xsens" / f"{segment}.txt",
            "// Update Rate: 100.0Hz\n",
            _XSENS_COLUMNS,
            xsens,
        )
        dot = [counter, time_us, *force, *np.degrees(rate)]
        _write_text(
            directory / "dot" / f"{segment}.csv", f"DeviceTag:,{segment}\n\n", _XSENS_COLUMNS, dot
        )
        ximu3 = [time_us, *force / GRAVITY_M_S2, *np.degrees(rate)]
        _write_text(directory / "ximu3" / segment / "Inertial.csv", "", _XIMU3_COLUMNS, ximu3)
    parts = itertools.product(SEGMENTS, ("Acceleration", "Angular Velocity"), "XYZ")
    columns = [frames.time_s, *frames.samples.reshape(len(counter), -1).T]
    _write_text(directory / "apdm.csv", "", ["Time", *map("/".join, parts)], columns)


def _write_other_layouts(frames: Frames, directory: Path) -> None:
    time_s, samples = frames.time_s, frames.samples
    time_us = np.rint(time_s * 1e6).astype(int)
    stamps = (np.datetime64("2025-03-04", "us") + time_us).astype(str)
    table = pl.read_csv(directory / "imu.csv").with_columns(time=pl.Series(stamps))
    table.write_csv(directory / "iso.csv")
    labels = [np.repeat(time_s, len(SEGMENTS)), np.tile(SEGMENTS, len(time_s))]
    rows = [*labels, *samples.reshape(-1, len(CHANNELS)).T]
    _write_text(directory / "rows.csv", "", ["time", "sensor", *CHANNELS], rows)
    counts = np.rint(samples.reshape(len(time_s), -1) * 1000)
    np.savetxt(directory / "counts.txt", np.c_[time_us, counts], "%d")
    numbers = np.arange(2, 2 + counts.shape[1]).reshape(len(SEGMENTS), -1).tolist()
    declaration = {
        "time": {"column": 1, "unit": "us"},
        "acceleration": {"unit": "m/s2", "counts_per_unit": 1000},
        "angular_velocity": {"unit": "rad/s", "counts_per_unit": 1000},
        "sensors": dict(zip(SEGMENTS, numbers, strict=True)),
    }
    (directory / "columns.yaml").write_text(yaml.safe_dump(declaration))
    period_s = time_s[1] - time_s[0]
    for index, segment in enumerate(SEGMENTS):
        force, rate = samples[:, index, :3].T, samples[:, index, 3:].T
        for word, delay_s, values in ("acc", period_s / 2, force), ("gyro", 0, rate):
            path = directory / "quantities" / f"{segment}_{word}.csv"
            _write_text(path, "", ["time", *"xyz"], [time_s + delay_s, *values])
        vector = rate * period_s / 2
        increments = [time_us, np.sqrt(1 - (vector**2).sum(axis=0)), *vector, *force * period_s]
        _write_text(directory / "increments" / f"{segment}.csv", "", _INCREMENT_COLUMNS, increments)


def _write_hdf5(frames: Frames, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for index, segment in enumerate(SEGMENTS):
            group = file.create_group(f"Sensors/{index}")
            group.create_group("Configuration").attrs["Label 0"] = np.bytes_(segment)
            group["Time"] = np.rint(frames.time_s * 1e6).astype(np.uint64)
            samples = np.split(frames.samples[:, index], 2, axis=1)
            for name, values in zip(("Accelerometer", "Gyroscope"), samples, strict=True):
                group.create_dataset(name, data=values, compression="gzip")


def _write_bags(frames: Frames, directory: Path) -> None:
    stamps_ns = 10**18 + np.rint(frames.time_s * 1e9).astype(np.int64)
    bags = [(rosbag1.Writer(directory / "imu.bag"), Stores.ROS1_NOETIC)] + [
        (
            rosbag2.Writer(directory / kind.name.lower(), version=9, storage_plugin=kind),
            Stores.LATEST,
        )
        for kind in (rosbag2.StoragePlugin.MCAP, rosbag2.StoragePlugin.SQLITE3)
    ]
    for writer, store in bags:
        # Packed in bulk: four bytes (ROS 1's count, ROS 2's encoding), the stamp, a frame name of
        # four bytes, and then 37 numbers with the angular velocity at 13 and acceleration at 25.
        layout = [("start", "S4"), ("stamp", "<u4", 2), ("name", "S8"), ("values", "<f8", 37)]
        messages = np.zeros(frames.samples.shape[:2], layout)
        messages["start"], messages["name"] = b"\0\1\0\0", b"\4\0\0\0imu\0"
        messages["stamp"] = np.stack(np.divmod(stamps_ns, 10**9), axis=-1)[:, None]
        messages["values"][..., [25, 26, 27, 13, 14, 15]] = frames.samples
        with writer:
            topics = [
                writer.add_connection(
                    f"/imu_{name}/data_raw", _IMU_TYPE, typestore=get_typestore(store)
                )
                for name in SEGMENTS
            ]
            for stamp_ns, row in zip(stamps_ns.tolist(), messages, strict=True):
                for topic, message in zip(topics, row, strict=True):
                    writer.write(topic, stamp_ns, message.tobytes())


def _write_motion(directory: Path, duration_min: int) -> None:
    """Write one minute for each of ten people, with hard links up to `duration_min` in total."""
    for person in range(10):
        first_path = directory / f"person{person}" / "0.npz"
        first_path.parent.mkdir(parents=True)
        clip = generate(60.0, person)
        np.savez(first_path, rate=clip.rate_hz, quat=clip.wxyz, pos=clip.joints_m)
        for copy in range(1, duration_min // 10):
            first_path.with_stem(str(copy)).hardlink_to(first_path)
