"""Run `imu-skeleton` in this process, so that the imports are shared between tests."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest import mock

from imu_skeleton_tracking.cli.main import main


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


def imu_skeleton(*arguments):
    stdout, stderr, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["imu-skeleton", *map(str, arguments)]),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as exit_request:
            status = exit_request.code or 0
    return CommandResult(status, stdout.getvalue(), stderr.getvalue())
