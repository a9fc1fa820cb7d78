"""The input table, as people and spreadsheets save it."""

import re

import numpy as np
import pytest

from imu_skeleton_tracking import SEGMENTS, Frames, InputError, read_recording
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.io.readers import text_table

TIME_S = np.arange(40) / 100
SAMPLES = np.random.default_rng(0).normal(size=(40, len(SEGMENTS), 6)).round(5)
SAMPLES[7, 2] = np.nan


@pytest.fixture
def read_variant(tmp_path):
    """Return a function that reads the valid file after a transformation of its text."""

    def read_modified_file(transform, encoding="utf-8", **options):
        path = tmp_path / "walk [1].csv"
        write_imu_csv(Frames(TIME_S, SAMPLES), path)
        path.write_bytes(transform(path.read_text()).encode(encoding))
        return read_recording(path, **options)

    return read_modified_file


def set_chunk_characters(monkeypatch, count):
    options = text_table.TEXT_TABLE._replace(chunk_characters=count)
    monkeypatch.setattr(text_table, "TEXT_TABLE", options)


def stack_samples(recording):
    return np.stack([stream.samples for stream in recording.streams.values()], axis=1)


def map_rows(transform):
    return lambda text: "".join(",".join(transform(x.split(","))) + "\n" for x in text.splitlines())


def map_line(number, transform):
    def transform_text(text):
        lines = text.split("\n")
        lines[number - 1] = transform(lines[number - 1])
        return "\n".join(lines)

    return transform_text


def use_decimal_comma(text):
    return text.replace(",", ";").replace(".", ",")


def replace_cell(column, value):
    return lambda line: ",".join([*line.split(",")[:column], value, *line.split(",")[column + 1 :]])


EQUIVALENT_VARIANTS = {
    "clean": str,
    "byte order mark": lambda text: "\ufeff" + text,
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": use_decimal_comma,
    "quoted decimal commas": map_rows(lambda row: [f'"{c.replace(".", ",")}"' for c in row]),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": map_rows(lambda row: [f'"{cell}"' for cell in row]),
    "title": lambda text: "sep=,\nWalk 3; Müller, time 10:30,,\n\n# note\n" + text,
    "header in words": map_line(1, lambda line: line.replace("_", " ").title()),
    "row of units": map_line(
        1, lambda line: line + "\ns" + (",m/s²" * 3 + ",rad/s" * 3) * len(SEGMENTS)
    ),
    "empty rows": map_line(5, lambda line: f"{line}\n\n  \n{',' * 42}\n# paused"),
    "reversed columns": map_rows(lambda row: row[::-1]),
    "more columns": map_rows(lambda row: ["remark", *row, ""]),
    "words for lost samples": lambda text: text.replace(",,,,,,,", ",NaN,nan,NA,n/a,#N/A,null,"),
    "typographic minus": lambda text: text.replace(",-", ",\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("chunk_characters", [1500, 10**6])
@pytest.mark.parametrize("name", EQUIVALENT_VARIANTS)
def test_equivalent_variant_gives_same_samples(read_variant, name, chunk_characters, monkeypatch):
    set_chunk_characters(monkeypatch, chunk_characters)
    recording = read_variant(EQUIVALENT_VARIANTS[name])
    assert tuple(recording.streams) == SEGMENTS and recording.notes == ()
    np.testing.assert_array_equal(recording.row_time_s, TIME_S)
    np.testing.assert_array_equal(stack_samples(recording), SAMPLES)


def test_undecodable_title_is_ignored(read_variant):
    np.testing.assert_array_equal(
        stack_samples(read_variant(EQUIVALENT_VARIANTS["title"], "cp1252")), SAMPLES
    )


INVALID_VARIANTS = {
    "the file is empty": lambda text: "",
    "no rows of data": lambda text: text.split("\n")[0],
    "the column time is missing": map_rows(lambda row: row[1:]),
    "the column foot_l_gyr_z is missing": map_rows(lambda row: row[:-1]),
    "two columns named pelvis_acc_x": map_rows(lambda row: [*row, row[1]]),
    "line 30: pelvis_acc_y is 'abc'": map_line(30, replace_cell(2, "abc")),
    "line 30: time is '#DIV/0!'": map_line(30, replace_cell(0, "#DIV/0!")),
    "line 30 has no time": map_line(30, replace_cell(0, "")),
    "line 30 has 42 cells": map_line(30, lambda line: line.partition(",")[2]),
    "line 30 has 44 cells": map_line(30, lambda line: "1," + line),
    "both separator and decimal mark": lambda text: text.replace(".", ","),
    "'1.234', expected a number with a decimal comma": lambda text: use_decimal_comma(
        map_line(30, replace_cell(1, "X"))(text)
    ).replace("X", "1.234"),
    "unit of pelvis_acc_x is 'counts'": lambda text: text.replace("acc_x", "acc_x (counts)", 1),
}


@pytest.mark.parametrize("cause", INVALID_VARIANTS)
def test_invalid_variant_gives_one_line_error(read_variant, cause, monkeypatch):
    set_chunk_characters(monkeypatch, 1500)
    with pytest.raises(InputError, match=re.escape(cause)) as error:
        read_variant(INVALID_VARIANTS[cause])
    assert "\n" not in str(error.value) and "walk [1].csv" in str(error.value)


def test_short_row_at_end_of_chunk_is_refused(read_variant, monkeypatch):
    set_chunk_characters(monkeypatch, 1)
    with pytest.raises(InputError, match="line 10 has 42 cells"):
        read_variant(map_line(10, lambda line: line.partition(",")[2]))


def test_missing_cell_is_detected_despite_extra_cell_in_another_row(read_variant):
    remove_cell = map_line(10, lambda line: line.partition(",")[2])
    with pytest.raises(InputError, match="line 10 has 42 cells"):
        read_variant(lambda text: map_line(20, lambda line: line + ",")(remove_cell(text)))


def test_unsupported_file_error_names_cause(read_variant, tmp_path):
    with pytest.raises(InputError, match="Save it as CSV in UTF-8"):
        read_variant(str, "utf-16")
    with pytest.raises(InputError, match="workbook"):
        read_variant(lambda text: "PK\3\4\0\0")
    with pytest.raises(InputError, match="absent.csv: No such file"):
        read_recording(tmp_path / "absent.csv")


def test_truncated_last_line_is_ignored_with_note(read_variant):
    recording = read_variant(lambda text: text[:-50])
    np.testing.assert_array_equal(stack_samples(recording), SAMPLES[:-1])
    assert "line 41, the last, is truncated" in recording.notes[0]


def test_header_units_are_converted(read_variant):
    def add_units(header):
        header = re.sub("(acc_.)", r"\1 (g)", re.sub("(gyr_.)", r"\1 [deg/s]", header))
        return header.replace("time", "Time (ms)")

    recording = read_variant(map_line(1, add_units))
    np.testing.assert_allclose(recording.row_time_s, TIME_S / 1000)
    np.testing.assert_allclose(
        stack_samples(recording), SAMPLES * np.repeat([9.81, np.pi / 180], 3)
    )


def test_rate_is_used_only_without_time_column(read_variant):
    without_time = read_variant(map_rows(lambda row: row[1:]), rate_hz=50)
    np.testing.assert_allclose(without_time.row_time_s, 2 * TIME_S)
    with_time = read_variant(str, rate_hz=50)
    np.testing.assert_array_equal(with_time.row_time_s, TIME_S)
    assert "--rate 50 was not used" in with_time.notes[0]


def test_sensors_may_be_missing_or_have_arbitrary_names(read_variant):
    feet = read_variant(map_rows(lambda row: [row[0], *row[19:25], *row[37:]]))
    assert tuple(feet.streams) == ("foot_r", "foot_l")
    names = {segment: f"unit{index}" for index, segment in enumerate(SEGMENTS)}
    renamed = read_variant(
        lambda text: re.sub("|".join(names), lambda match: names[match[0]], text)
    )
    assert list(renamed.streams) == list(names.values())
    np.testing.assert_array_equal(stack_samples(renamed), SAMPLES)


def test_streams_are_views_of_one_array(read_variant):
    assert len({id(stream.samples.base) for stream in read_variant(str).streams.values()}) == 1
