"""The tracker node's services: freeze, reset, set upright, save and load."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from imu_skeleton_msgs.srv import CalibrationFile, Reset
from std_srvs.srv import SetBool, Trigger

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.calibration_file import (
    check_replaceable,
    list_uncalibrated_segments,
    load_calibration,
    preload_calibration_schemas,
    save_calibration,
)
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.nodes.file_worker import FileWorker
from imu_skeleton_tracking.ros.nodes.freeze_store import FreezeStore
from imu_skeleton_tracking.tracker import Tracker


class NoMountingError(InputError):
    """A valid calibration file has no mounting for any active segment."""


class CalibrationServices:
    """Each handler returns the response's message, or raises `InputError`.

    Handlers are coroutines, so that frames are tracked while `worker` reads or writes a file.
    """

    def __init__(
        self, node: BaseNode, tracker: Tracker, freeze_store: FreezeStore, worker: FileWorker
    ) -> None:
        self._node, self._tracker, self._freeze_store = node, tracker, freeze_store
        self._worker = worker
        preload_calibration_schemas()  # importing would hold the GIL against the frames
        self._add_service(SetBool, "skeleton/freeze", self._handle_freeze)
        self._add_service(Reset, "skeleton/reset", self._handle_reset)
        self._add_service(Trigger, "skeleton/set_upright", self._handle_set_upright)
        self._add_service(CalibrationFile, "skeleton/save_calibration", self._handle_save)
        self._add_service(CalibrationFile, "skeleton/load_calibration", self._handle_load)

    def _add_service(
        self, service_type: type, name: str, handler: Callable[[Any], Awaitable[str]]
    ) -> None:
        # An executor sends what the callback returns at once, and only `send_response` gets the
        # request's header. So the callback passes the request on, to a replacement of that method.
        service: Any = self._node.create_service(service_type, name, lambda *messages: messages)
        send_response = service.send_response

        async def handle_request(request: Any, response: Any, header: Any) -> None:
            try:
                response.message, response.success = await handler(request), True
                self._node.get_logger().info(response.message)
            except (InputError, OSError) as error:
                response.message = str(error)
                self._node.get_logger().error(response.message)
            send_response(response, header)

        def start_request(messages: tuple[Any, Any], header: Any) -> None:
            self._worker.advance_coroutine(handle_request(*messages, header))

        service.send_response = start_request

    async def _handle_freeze(self, request: SetBool.Request) -> str:
        is_frozen = self._tracker.frozen = request.data
        await self._save_freeze_state()
        return "The calibration is frozen." if is_frozen else "The calibration is released."

    async def _handle_reset(self, request: Reset.Request) -> str:
        self._tracker.reset(request.segment or None)
        await self._save_freeze_state()
        remedy = "release the calibration, then walk" if self._tracker.frozen else "walk"
        return f"Reset {request.segment or 'all sensors'}: {remedy} to calibrate."

    async def _handle_set_upright(self, _: Trigger.Request) -> str:
        self._tracker.set_upright()
        return "The present pose is upright."

    async def _handle_save(self, request: CalibrationFile.Request) -> str:
        path, calibration = self._resolve_path(request.path), self._tracker.calibration()
        is_active = self._node.parameters.is_active
        if not is_active.any():
            raise InputError(f"{path}: not saved, since no two of segments share a joint")
        if missing := ", ".join(list_uncalibrated_segments(calibration, is_active)):
            raise InputError(f"{path}: not saved, since there is no calibration for {missing}")

        def write_file() -> None:
            # Any node can call this service, so it must not overwrite other types of file.
            check_replaceable(path, calibration)
            save_calibration(calibration, path)

        await self._worker.run_job(write_file)
        return f"Saved {path}."

    async def _handle_load(self, request: CalibrationFile.Request) -> str:
        path = self._resolve_path(request.path)
        calibration = await self._worker.run_job(lambda: load_calibration(path))
        message = self._apply_calibration(path, calibration)
        await self._save_freeze_state()
        return message

    def _apply_calibration(self, path: Path, calibration: Calibration) -> str:
        calibration = calibration.convert_model(self._tracker.model)
        missing = list_uncalibrated_segments(calibration, self._node.parameters.is_active)
        if len(missing) == len(self._node.tf_tree.segments):
            raise NoMountingError(f"{path}: not loaded, since it has none of {', '.join(missing)}")
        self._tracker.load(calibration)
        omission = f" It has no mounting for {', '.join(missing)}." if missing else ""
        if calibration.is_fixed[self._node.parameters.is_active].all():
            return f"Loaded {path}: all mountings are fixed."
        return f"Loaded {path}: it is unverified until motion confirms it.{omission}"

    def load_initial_calibration(self) -> None:
        """A missing `calibration_file` is normal before the first save; an invalid one raises."""
        logger = self._node.get_logger()
        if self._freeze_store.restore_state():
            logger.warning("Respawned while frozen: the calibration stays frozen.")
            return
        if not self._node.node_parameters.calibration_file:
            return
        if os.path.exists(path := self._resolve_path("")):  # noqa: PTH110 (which can raise)
            try:
                logger.info(self._apply_calibration(path, load_calibration(path)))
            except NoMountingError as error:
                logger.warning(f"{error}. Walk to calibrate.")
        else:
            logger.warning(f"{path} does not exist: walk to calibrate, then save.")

    async def _save_freeze_state(self) -> None:
        try:
            if update := self._freeze_store.create_update(force=True):
                await self._worker.run_job(update)
        except (InputError, OSError) as error:
            raise InputError(f"applied, but it would not survive a respawn: {error}") from error

    def _resolve_path(self, requested_path: str) -> Path:
        if not (path := requested_path or self._node.node_parameters.calibration_file):
            raise InputError("path is empty: give one, or set the parameter calibration_file")
        return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (which can raise)
