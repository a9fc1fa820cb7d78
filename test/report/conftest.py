import shutil

import pytest

from benchmarks.gait_truth import true_result
from imu_skeleton_tracking.report.page import write_report
from imu_skeleton_tracking.simulation import Stand, Walk, simulate

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# Records each text that the page draws on a canvas, and the dash pattern of each thick line.
CANVAS_SPY = """
Object.assign(window, { drawnTexts: [], curveDashes: [] });
const { fillText, stroke } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, x, y, maxWidth) {
  const metrics = this.measureText(text);
  const scale = Math.min(1, (maxWidth ?? Infinity) / metrics.width);
  drawnTexts.push({
    text, scale, canvas: this.canvas.id,
    left: x - scale * metrics.actualBoundingBoxLeft, top: y - metrics.actualBoundingBoxAscent,
    right: x + scale * metrics.actualBoundingBoxRight, bottom: y + metrics.actualBoundingBoxDescent,
  });
  fillText.call(this, text, x, y, maxWidth);
};
CanvasRenderingContext2D.prototype.stroke = function () {
  if (this.lineWidth > 1.5) curveDashes.push(this.getLineDash().join());
  stroke.call(this);
};
"""


@pytest.fixture(scope="session")
def result():
    return true_result(simulate([Stand(2), Walk(12)], seed=1))


@pytest.fixture(scope="session")
def long_result():
    """It has more than 200 strides."""
    return true_result(simulate(150.0, seed=1))


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not executable:
        pytest.skip(f"none of {', '.join(BROWSERS)} is on PATH")
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, tmp_path):
    """Open the page that a function writes. It must raise no error and request no other file."""
    page = browser.new_page(offline=True, has_touch=True)
    errors, path = [], tmp_path / "page.html"
    page.add_init_script(CANVAS_SPY)
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or errors.append(request.url))

    def open_page(write_page, viewport_size=(1280, 720)):
        write_page(path)
        page.set_viewport_size(dict(zip(("width", "height"), viewport_size, strict=True)))
        page.goto(path.as_uri())
        page.wait_for_selector("#problem", state="detached")
        return page

    yield open_page
    page.close()
    assert not errors


@pytest.fixture
def open_report(open_page):
    def open_report(result, heading="walk", sensor_report=None, **options):
        return open_page(lambda path: write_report(result, path, heading, sensor_report), **options)

    return open_report
