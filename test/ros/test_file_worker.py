"""The thread for the tracker node's file I/O. Needs no ROS."""

import threading

from imu_skeleton_tracking.ros.nodes.file_worker import FileWorker


def test_blocked_job_does_not_block_caller_and_resumes_in_its_thread():
    worker, is_released, events = FileWorker(), threading.Event(), []

    def write_file():
        is_released.wait(60)
        raise OSError("disk full")

    async def handle_request():
        try:
            await worker.run_job(write_file)
        except OSError as error:
            events.append((str(error), threading.get_ident()))

    worker.advance_coroutine(handle_request())
    worker.resume_coroutines()
    assert not events
    is_released.set()
    worker.submit_job(int).result(60)  # jobs run in order
    worker.resume_coroutines()
    assert events == [("disk full", threading.get_ident())]
