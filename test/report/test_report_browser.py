"""The player, the charts and the tables, in a real browser."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from report_results import replace_motion, select_sensors, shift_time, withhold_segments

from benchmarks.gait_truth import true_result
from imu_skeleton_tracking import read_recording, track
from imu_skeleton_tracking.gait.result_analysis import find_events, find_strides
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.report import series
from imu_skeleton_tracking.report.comparison import write_comparison
from imu_skeleton_tracking.report.heading import Heading
from imu_skeleton_tracking.report.trial import analyze_trial
from imu_skeleton_tracking.simulation import Stand, Turn, Walk, simulate
from imu_skeleton_tracking.validation.sensor_report import SensorReport

sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
MARKUP = '</script></style><img src=x onerror=alert(1)> & "{{ 1 + 1 }} <!-- Müller'


def capture_canvas(page, canvas="skeleton"):
    return page.evaluate("(id) => document.getElementById(id).toDataURL()", canvas)


def parse_number(text):
    return float(re.search(r"[-+]?[\d.]+|nan", text.replace("–", "nan").replace("−", "-"))[0])


def read_clock(page):
    return parse_number(page.inner_text("#clock"))


def read_texts_at(page, time_s):
    """Seek, and return the texts that are drawn on the canvases."""
    page.evaluate("drawnTexts.length = 0")
    page.fill("#scrub", f"{time_s:g}")
    return page.evaluate("drawnTexts.map(({ text }) => text)")


def read_angles_at(page, time_s):
    """Seek, and return the displayed angles: hip, knee and ankle, each right and left."""
    texts = read_texts_at(page, time_s)
    return [parse_number(text) for text in texts if re.fullmatch(r"[RL] (–|.*°)", text)]


def test_charts_show_result_angles(open_report, result):
    page = open_report(result)
    for axis, tab in enumerate(["Flexion", "Adduction", "Rotation"]):
        page.get_by_role("button", name=tab).click()
        expected = np.degrees(result.motion.angles_rad[537 + axis]).reshape(2, 3, 3)[:, :, axis]
        np.testing.assert_allclose(
            read_angles_at(page, (537 + axis) / 100), expected.T.ravel(), atol=0.06
        )
    assert page.locator("#cycles figure").count() == 9


def test_skeleton_view_plays_scrubs_and_orbits(open_report, result):
    page = open_report(result)
    images = [capture_canvas(page)]
    read_angles_at(page, 4.2)
    images.append(capture_canvas(page))
    page.hover("#skeleton")
    page.mouse.down()
    page.mouse.move(100, 300)
    page.mouse.up()
    images.append(capture_canvas(page))
    page.get_by_role("button", name="Front").click()
    images.append(capture_canvas(page))
    read_angles_at(page, 13.8)
    page.click("#play")
    sync_api.expect(page.locator("#clock")).to_have_text("13.99 s", timeout=20_000)
    assert page.inner_text("#play") == "Play"
    assert len({*images, capture_canvas(page)}) == 5


def test_stride_table_matches_analysis_and_seeks_on_click(open_report, result):
    page, strides = open_report(result), find_strides(result.frames)
    rows = page.locator("#strides tbody tr")
    assert rows.count() == len(strides)
    _, _, strike, _, speed, length, *_ = rows.nth(4).locator("td").all_inner_texts()
    expected = strides.heel_strike_s[4], strides.speed_m_s[4], strides.stride_length_m[4]
    assert [float(strike), float(speed), float(length)] == pytest.approx(expected, abs=0.006)
    rows.nth(4).click()
    assert page.inner_text("#clock") == f"{strike} s"


def test_withheld_intervals_and_missing_rows_are_gaps(open_report, result):
    result = withhold_segments(result, ["foot_l"], SegmentState.LOST, slice(500, 600))
    page = open_report(replace_motion(result, result.motion[np.r_[:800, 900 : len(result.motion)]]))
    assert np.isnan(read_angles_at(page, 5.5)).tolist() == [False] * 5 + [True]
    assert page.inner_text("#withheld") == "No pose for foot_l"
    assert np.isnan(read_angles_at(page, 8.5)).all()
    assert np.isfinite(read_angles_at(page, 7)).all() and page.inner_text("#withheld") == ""


def test_user_text_is_escaped(open_report, result):
    sensor_report = SensorReport((MARKUP,), ((MARKUP,),), (MARKUP + "!",), True)
    page = open_report(replace(result, notes=(MARKUP,)), MARKUP, sensor_report)
    assert page.title().startswith(MARKUP) and page.locator("img").count() == 0
    for selector in ("h1", "#notes li", "#checks th", "#checks td", "#input-checks li"):
        assert page.inner_text(selector).rstrip("!") == MARKUP


def test_heading_has_title_and_dates(open_report, result):
    earliest = date.today()
    page = open_report(shift_time(result, 1.7e9), "Patient 7")
    assert page.title() in {f"Patient 7 · Gait report · {day}" for day in (earliest, date.today())}
    assert "Recorded 2023-11-14 22:13 UTC" in page.inner_text("header")
    page = open_report(result, Heading("walk", modified_s=1.7e9))
    assert "File last modified 2023-11-1" in page.inner_text("header")


def test_missing_angles_and_their_cause_are_on_first_screen(open_report, shared):
    path = shared / "recordings/parkinson/imu_duplicate_sensor.csv"
    page = open_report(track(read_recording(path)), viewport_size=(390, 660))
    text, box = page.inner_text("#missing"), page.locator("#missing").bounding_box()
    assert "Left knee, left ankle: no angles." in text
    assert "shank_l" in text and "same signal as foot_l" in text
    assert box["y"] + box["height"] < 660


def test_note_times_are_links_on_player_clock(open_report, result):
    result = withhold_segments(result, ["foot_l"], SegmentState.LOST, slice(500, 600))
    notes = ("foot_l: lost and withheld, first at 1005.0 s: no samples for 1.0 s.",)
    sensor_report = SensorReport((), (), ("time: the clock steps at 1011.25 s.",), True)
    page = open_report(replace(shift_time(result, 1000.0), notes=notes), "walk", sensor_report)
    assert page.inner_text("#notes li") == notes[0].replace("1005.0", "5.0")
    assert "Left ankle: angles withheld in 7 % of the frames, first at 5.00 s" in page.inner_text(
        "#missing"
    )
    for selector, time_s in [("#notes a", 5), ("#input-checks a", 11.25), ("#missing li a", 5)]:
        page.click(selector)
        assert read_clock(page) == time_s
        sync_api.expect(page.locator("#charts")).to_be_in_viewport()
    assert page.inner_text("#withheld") == "No pose for foot_l"


def test_keyboard_steps_orbits_and_selects_strides(open_report, result):
    page, strides = open_report(result), find_strides(result.frames)

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)

    tab_to("#skeleton")
    images, start_s = {capture_canvas(page)}, read_clock(page)
    for key in ("ArrowLeft", "ArrowUp"):
        press_keys(key)
        images.add(capture_canvas(page))
    assert len(images) == 3 and read_clock(page) == start_s
    tab_to("#scrub")
    press_keys("ArrowRight", "ArrowRight", "ArrowLeft", "Shift+ArrowRight")
    assert read_clock(page) == pytest.approx(start_s + 1.01)
    press_keys("Home", "Space")
    assert page.inner_text("#play") == "Pause"
    press_keys("Space")
    tab_to("#strides tbody tr")
    press_keys("ArrowDown", "ArrowDown", "Enter")
    assert read_clock(page) == pytest.approx(strides.heel_strike_s[2], abs=0.006)
    press_keys("End", "ArrowUp", "Enter")
    assert read_clock(page) == pytest.approx(strides.heel_strike_s[-2], abs=0.006)


@pytest.mark.parametrize("width", [768, 390])
def test_narrow_page_has_no_overflow_or_overlapping_text(open_report, result, width):
    result = select_sensors(result, (*SEGMENTS, "trunk"))
    page = open_report(result, "a_long_name_" * 8, viewport_size=(width, 800))
    assert page.evaluate("document.documentElement.scrollWidth") == width
    read_texts_at(page, 5)
    canvas_boxes = page.evaluate("drawnTexts.filter(({ canvas }) => canvas === 'charts')")
    element_boxes = page.locator("#cycles :is(figcaption, text, th, td)").evaluate_all(
        "(elements) => elements.map((element) => element.getBoundingClientRect())"
    )
    for boxes in (canvas_boxes, element_boxes):
        starts = np.array([(box["left"], box["top"]) for box in boxes])
        ends = np.array([(box["right"], box["bottom"]) for box in boxes])
        overlaps = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
        assert len(boxes) > 20 and not np.triu((overlaps > 0.5).all(axis=2), 1).any()
        assert starts.min() > -1 and ends[:, 0].max() <= width
    assert all(box["scale"] > 0.95 for box in canvas_boxes)


def test_swipe_only_scrolls_and_tap_seeks(open_report, result):
    page = open_report(result, viewport_size=(390, 660))
    session = page.context.new_cdp_session(page)
    start_s, image = read_clock(page), capture_canvas(page)
    for selector in ("#skeleton", "#charts", "#scrub"):
        page.locator(selector).evaluate("(element) => element.scrollIntoView({ block: 'center' })")
        box, scroll_y = page.locator(selector).bounding_box(), page.evaluate("scrollY")
        x, y = box["x"] + 0.8 * box["width"], box["y"] + box["height"] / 2
        for step in range(12):
            point = {"x": x - step, "y": y - 10 * step}
            event = {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
            session.send("Input.dispatchTouchEvent", event)
        page.wait_for_function("(y) => scrollY > y + 50", arg=scroll_y)
        session.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        assert (read_clock(page), capture_canvas(page)) == (start_s, image), selector
    page.tap("#charts", position={"x": 300, "y": 100})
    assert read_clock(page) > start_s + 1


def test_sides_differ_by_letter_and_line_style(open_report, result):
    page = open_report(result)
    page.get_by_role("button", name="Front").click()
    assert {"R", "L", "R foot", "L foot"} <= set(read_texts_at(page, 5))
    assert page.evaluate("[...new Set(curveDashes)]") == ["", "6,3"]
    styles = page.locator("#cycles figure:first-child .mean").evaluate_all(
        "(curves) => curves.map((curve) => getComputedStyle(curve).strokeDasharray)"
    )
    assert styles == ["none", "6px, 3px"]
    keys = page.locator("#gait-cycle .key").evaluate_all(
        "(keys) => keys.map((k) => [k.innerText, getComputedStyle(k, ':before').borderTopStyle])"
    )
    assert keys == [["Right", "solid"], ["Left", "dashed"]]


def add_left_knee_offset(result, offset_deg):
    motion = replace(result.motion, poses=result.motion.poses.copy())
    motion.angles_rad[:, ANGLE_NAMES.index("knee_angle_l")] += np.radians(offset_deg)
    return replace(result, motion=motion)


def read_peaks(page, title, letter):
    """Return the maximum, the minimum, the range and the stride count under a gait-cycle chart."""
    row = page.locator(f"figure:has(figcaption:text-is('{title}')) tr:has(th:text-is('{letter}'))")
    return [parse_number(text) for text in row.locator("td").all_inner_texts()]


def test_cycle_charts_show_peaks(open_report, result):
    result = add_left_knee_offset(result, 20)
    page, strides = open_report(result), find_strides(result.frames)
    for foot, letter in enumerate("RL"):
        knee_rad = result.motion.angles_rad[:, ANGLE_NAMES.index(f"knee_angle_{letter.lower()}")]
        rows = strides.steady & (strides.foot == foot)
        grid_s = np.linspace(strides.heel_strike_s[rows], strides.next_heel_strike_s[rows], 101)
        mean_deg = np.degrees(np.interp(grid_s, result.motion.time_s, knee_rad)).mean(axis=1)
        expected = [mean_deg.max(), mean_deg.min(), np.ptp(mean_deg), rows.sum()]
        assert read_peaks(page, "Knee flexion", letter) == pytest.approx(expected, abs=0.07)


def test_uncertainty_is_drawn_as_band_and_stated(open_report, result):
    def count_band_pixels(std_deg):
        motion = replace(result.motion, poses=result.motion.poses.copy())
        motion.angle_std_rad[:] = np.radians(std_deg)
        page = open_report(replace(result, motion=motion))
        expected = f"Uncertainty: R ± {std_deg:.1f}°, L ± {std_deg:.1f}°"
        assert page.locator("figure > small").all_inner_texts() == [expected] * 9
        return page.locator("#charts").evaluate(
            "(c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data"
            ".filter((value, index) => index % 4 === 3 && value === 0x26).length"
        )

    assert count_band_pixels(6.0) > 2 * count_band_pixels(2.0) > 2000


def test_turns_are_listed_with_links(open_report):
    result = shift_time(
        true_result(simulate([Stand(2), Walk(3), Turn(180), Walk(3)], seed=1)), 1000.0
    )
    page, events = open_report(result), find_events(result)
    (row,) = page.locator("#events tbody tr").all()
    label, *texts = row.locator("td").all_inner_texts()
    start_s, duration_s, angle_deg, _ = map(parse_number, texts)
    assert label == "Turn" and angle_deg == pytest.approx(180, abs=25)
    assert [start_s + 1000, duration_s] == pytest.approx(
        [*events.start_s, *events.duration_s], abs=0.006
    )
    row.locator("a").click()
    assert read_clock(page) == start_s


def test_comparison_shows_trials_side_by_side(open_page, result):
    results = {
        "before": result,
        MARKUP: add_left_knee_offset(result, -10),
        "brace": select_sensors(result, ("thigh_l", "shank_l")),
    }
    trials = [analyze_trial(value, Heading(name)).summary for name, value in results.items()]
    page = open_page(lambda path: write_comparison(trials, path, "Before and after"))
    before, after = (read_peaks(page, f"Knee flexion, trial {number}", "L") for number in (1, 2))
    assert np.subtract(after, before) == pytest.approx([-10, -10, 0, 0], abs=0.11)
    figures = page.locator("figure", has_text="Knee flexion").all()
    assert len({figure.bounding_box()["y"] for figure in figures}) == 1
    assert figures[0].locator("text").all_text_contents() == (
        figures[1].locator("text").all_text_contents()
    )
    assert [figure.locator(".baseline").count() for figure in figures] == [0, 2, 1]
    assert MARKUP in page.inner_text("#stride-statistics") and page.locator("img").count() == 0


SENSOR_SETS = {
    "leg": (("thigh_l", "shank_l", "foot_l"), ["Knee flexion", "Ankle dorsiflexion"], 2),
    "hips": (("pelvis", "thigh_r", "thigh_l"), ["Hip flexion"], 2),
    "knee": (("thigh_r", "shank_r"), ["Knee flexion"], 1),
    "no thighs": (("pelvis", "shank_r", "foot_r", "shank_l", "foot_l"), ["Ankle dorsiflexion"], 2),
    "feet": (("foot_r", "foot_l"), [], 0),
    "trunk": (
        (*SEGMENTS, "trunk"),
        ["Hip flexion", "Knee flexion", "Ankle dorsiflexion", "Lumbar extension"],
        7,
    ),
}


@pytest.mark.parametrize("name", SENSOR_SETS)
def test_sensor_set_shows_only_its_joints_and_no_fault(open_report, result, name):
    segments, titles, joint_count = SENSOR_SETS[name]
    result = select_sensors(result, segments)
    page, foot_count = open_report(result), sum("foot" in segment for segment in segments)
    texts = read_texts_at(page, 5)
    assert [text for text in texts if re.match("Hip|Knee|Ankle|Lumbar", text)] == titles
    readouts = [parse_number(text) for text in texts if re.fullmatch(r"[RL]? \S+°", text)]
    expected_deg = np.degrees(result.motion.angles_rad[500, ::3])
    assert len(readouts) == joint_count
    assert sorted(readouts) == pytest.approx(np.sort(expected_deg)[:joint_count], abs=0.06)
    assert sum(text.endswith(" foot") for text in texts) == foot_count
    assert page.locator(".banner, #withheld:not(:empty)").count() == 0
    assert page.locator("#skeleton").count() == bool(titles)
    assert page.locator("#no-joints").count() == (not titles)
    assert page.locator("#sensors tbody tr").count() == result.motion.is_active.sum()
    assert page.locator("#ranges tbody tr").count() == 3 * len(titles)
    assert page.locator("#cycles .mean").count() == 3 * joint_count
    assert page.locator("#cycles figure").count() == 3 * len(titles)
    assert page.locator("#strides tbody tr").count() > 5
    assert "–" not in "".join(page.locator("#summary, .statistics").all_inner_texts())


def test_single_frame_renders(open_report, result):
    motion = Motion(LOWER_BODY, result.motion.time_s[:1], result.motion.poses[:1])
    page = open_report(replace_motion(result, motion, frames=result.frames[:1]))
    assert "No strides were found" in page.inner_text("body")


def test_long_recording_is_decimated_and_paginated(open_report, long_result, monkeypatch):
    monkeypatch.setattr(series, "DISPLAY_RATE", series.DisplayRateOptions(target_frame_count=3000))
    page = open_report(shift_time(long_result, 1.7e9))
    knee_rad = long_result.motion.angles_rad[14_000, ANGLE_NAMES.index("knee_angle_r")]
    assert read_angles_at(page, 140.01)[2] == pytest.approx(np.degrees(knee_rad), abs=0.06)
    page.select_option("#span", "Infinity")
    page.click("#next")
    assert page.inner_text("#page").startswith("201–") and page.is_disabled("#next")
    assert page.locator("#strides tbody tr").count() == len(find_strides(long_result.frames)) - 200
    page.locator("#strides tbody tr").first.press("ArrowUp")
    assert page.inner_text("#strides tr:focus td") == "200"
