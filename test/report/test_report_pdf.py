"""The report, saved as an A4 PDF from a real browser."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.report.heading import Heading
from imu_skeleton_tracking.report.trial import analyze_trial

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
# Records each visible canvas's drawn size over its displayed size, in the print layout.
PRINT_SPY = """() => addEventListener("beforeprint", () => {
  window.printedCanvases = [...document.querySelectorAll("canvas")].map(
    (canvas) => [canvas.width / canvas.clientWidth, canvas.height / canvas.clientHeight]);
})"""


def print_to_text(page):
    pdf = page.pdf(format="A4")
    command = ["pdftotext", "-layout", "-", "-"]
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()


def test_pdf_has_every_column_of_every_stride(open_report, long_result, monkeypatch):
    get_columns = Strides.columns
    monkeypatch.setattr(
        Strides,
        "columns",
        lambda strides: {
            **get_columns(strides),
            **{f"circumduction_{i}_deg": strides.stride_time_s * -111 - i for i in range(3)},
        },
    )
    trial = analyze_trial(long_result, Heading("walk"))
    strides, text = trial.gait.strides, print_to_text(open_report(long_result))
    assert len(strides) > 200
    cells_by_number = {}
    for number, cells in re.findall(r"^ *(\d+) +(?:Right|Left) +(.*)", text, re.MULTILINE):
        heel_strike, *values = cells.replace("−", "-").replace("–", "nan").split()
        cells_by_number.setdefault(int(number), [heel_strike]).extend(values)
    assert list(cells_by_number) == list(range(1, len(strides) + 1))
    heel_strike, steady, *values, toe_off, next_heel_strike = np.transpose(
        list(cells_by_number.values())
    )
    printed = {
        "heel_strike_s": heel_strike,
        "toe_off_s": toe_off,
        "next_heel_strike_s": next_heel_strike,
    }
    for name, cells in printed.items():
        np.testing.assert_allclose(cells.astype(float), strides.columns()[name], atol=0.006)
    np.testing.assert_array_equal(steady == "yes", strides.steady)
    for column, cells in zip(trial.stride_columns, values, strict=True):
        tolerance = 0.51 * 10.0**-column.format.digits
        np.testing.assert_allclose(cells.astype(float), column.values, atol=tolerance)
        assert all(
            word in text.partition("Strides, part 1")[2] for word in column.format.label.split()
        )
    printed_names = {*printed, "side", "steady", *(column.name for column in trial.stride_columns)}
    assert printed_names == set(strides.columns())


@pytest.mark.parametrize("width", [1280, 390])
def test_pdf_has_keys_uncertainties_and_undistorted_charts(open_report, result, width):
    covariance = np.tile(np.diag(np.radians([11.1, 22.2, 33.3]) ** 2), (7, 1, 1))
    calibration = replace(result.calibration, mounting_covariance_rad2=covariance)
    page = open_report(
        replace(result, calibration=calibration), 'Müller "7"', viewport_size=(width, 720)
    )
    page.evaluate(PRINT_SPY)
    text = print_to_text(page)
    assert len(re.findall(r"11\.1° +22\.2° +33\.3° +(?:[\d.]+ cm|–)", text)) == 7
    assert re.search(r"Withheld +Right +Left", text) and re.search(r"Gait cycle +Right +Left", text)
    assert len(re.findall(r"Max +Min +Range +n", text)) == 9
    assert all('Müller "7" · Gait report' in sheet for sheet in text.split("\f")[:-1])
    # The skeleton, the overview, and the four tabs.
    np.testing.assert_allclose(page.evaluate("printedCanvases"), np.full((6, 2), 3.0))
    assert page.is_visible("#strides") and page.locator("canvas").count() == 3
