import re

from click.testing import CliRunner
from matplotlib.image import imread

from imu_skeleton_tracking.cli.demo import command


def test_demo_calibrates_and_writes_plot_and_report(tmp_path):
    output = CliRunner().invoke(command, ["-o", str(tmp_path)], catch_exceptions=False).output
    assert 0 < float(re.search(r"calibration: ([\d.]+) s", output)[1]) < 5
    assert 0 < float(re.search(r"flexion +([\d.]+)", output)[1]) < 6
    assert imread(tmp_path / "demo.png").std() > 0.05
    assert "Simulated walk" in (tmp_path / "demo.html").read_text(encoding="utf-8")
