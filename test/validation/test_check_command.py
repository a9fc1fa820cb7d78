import re

import numpy as np
import pytest
from command_line import imu_skeleton
from validation import sensor_faults as inject

from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.recording import Recording, Stream
from imu_skeleton_tracking.validation.preprocessing import prepare_frames
from imu_skeleton_tracking.validation.sensor_report import create_sensor_report


def parse_rows(stdout):
    header, *lines = (re.split(r"  +", line) for line in stdout.split("\n\n")[0].splitlines())
    return {line[0]: dict(zip(header, line, strict=True)) for line in lines}


def run_check(tmp_path, recording):
    write_imu_csv(prepare_frames(recording, Parameters(), live=True).frames, tmp_path / "walk.csv")
    return imu_skeleton("check", tmp_path / "walk.csv")


def test_fault_free_walk_has_no_findings(tmp_path, walk):
    run = run_check(tmp_path, walk)
    assert run.status == 0 and "Nothing is wrong" in run.stdout
    assert {(row["rate"], row["placement"]) for row in parse_rows(run.stdout).values()} == {
        ("100.0 Hz", "as named")
    }


def test_each_fault_is_reported_in_its_column(tmp_path, walk):
    faults = (
        inject.delay_signal("pelvis", 0.2),
        inject.convert_to_g("thigh_r"),
        inject.convert_to_deg_s("shank_r"),
        inject.swap_streams("foot_r", "foot_l"),
        inject.overwrite_samples("thigh_l", np.nan, start_s=0.5, duration_s=0.6),
    )
    run = run_check(tmp_path, inject.apply_faults(walk, *faults))
    table = parse_rows(run.stdout)
    assert float(table["pelvis"]["lag"].split()[0]) == pytest.approx(200, abs=20)
    assert (table["thigh_r"]["units"], table["shank_r"]["units"]) == ("g, rad/s", "m/s², deg/s")
    assert table["foot_r"]["placement"] == "on foot_l"
    assert (table["thigh_l"]["lost"], table["thigh_l"]["longest gap"]) == ("5.0 %", "0.60 s")
    assert run.status == 1 and "acceleration_in_g" in run.stdout


@pytest.mark.parametrize(
    ("path", "count", "rate_hz"),
    [
        ("formats/ros1_bag/ardrone_imu.bag", 1, 50),
        ("formats/ros1_bag/phidgets_imu_upside_down.bag", 1, 250),
        ("formats/ros1_bag/sparkfun_razor.bag", 1, 69),
        ("formats/ximu3", 7, 50),
        ("formats/apdm/imuData01.csv", 4, 128),
        ("formats/movella_dot/bei_D4CA6EF17860_20210830_170505.csv", 1, 120),
        ("recordings/feet_only/imu.csv", 2, 204.8),
    ],
)
def test_vendor_files_report_rate_and_gravity(shared, path, count, rate_hz):
    run = imu_skeleton("check", shared / path)
    table = parse_rows(run.stdout)
    assert len(table) == count and "expected 9.81" not in run.stdout
    for row in table.values():
        assert float(row["rate"].split()[0]) == pytest.approx(rate_hz, rel=0.01)
        assert float(row["gravity"].split()[0]) == pytest.approx(9.81, abs=0.4)


def test_empty_stream_and_wrong_time_unit_are_reported(walk):
    pelvis = walk.streams["pelvis"]
    streams = {
        "pelvis": Stream(pelvis.time_s * 1000, pelvis.samples),
        "foot_r": Stream(np.empty(0), np.empty((0, 6))),
    }
    report = create_sensor_report(Recording(streams), Parameters())
    assert not report.sound and len(report.rows) == 2
    assert re.search(r"pelvis: .*0.1 Hz(.|\n)*foot_r: no samples", "\n".join(report.findings))


def test_missing_input_is_a_usage_error():
    assert imu_skeleton("check").status == 2


def test_single_sensor_finding_has_its_name_once(walk):
    pelvis = walk.streams["pelvis"]
    stream = Stream(np.zeros_like(pelvis.time_s), pelvis.samples, arrival_s=pelvis.time_s)
    findings = create_sensor_report(Recording({"imu": stream}), Parameters()).findings
    assert "imu: timestamps are zero or stuck, so arrival times are used." in findings
