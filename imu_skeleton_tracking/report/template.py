"""Render a template of assets/ into one self-contained page."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.report.labels import format_duration, format_number
from imu_skeleton_tracking.report.note_times import split_note

_ASSET_DIRECTORY = Path(__file__).parent / "assets"


def render_template(name: str, script_names: Sequence[str], **context: Any) -> str:
    """The scripts are concatenated in the given order. `context` needs `title` and `data`."""
    script = "\n".join(
        (_ASSET_DIRECTORY / f"{script_name}.js").read_text(encoding="utf-8")
        for script_name in script_names
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSET_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        css_string=_escape_css_string,
        duration=format_duration,
        number=format_number,
        split_note=split_note,
    )
    environment.globals["Side"] = Side
    return environment.get_template(name).render(
        created=datetime.now(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **context,
    )


def write_page(page: str, path: str | Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def _escape_css_string(text: str) -> str:
    return "".join(f"\\{ord(character):x} " for character in text)
