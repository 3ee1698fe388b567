"""A thread that repeats one step, and whose failure is not lost."""

from concurrent.futures import Future
from threading import Event, Thread

STOP_WITHIN = 180  # A Kafka client can wait for ever, on a broker that is starved of CPU.


class Worker:
    """Runs inside a `with` block, and may be stopped and started again there."""

    pause = 0.1

    def __init__(self):
        self._stopping = Event()
        self._job = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    @property
    def stopping(self):
        return self._stopping.is_set()

    def start(self):
        self._stopping.clear()
        self._job = Future()
        Thread(target=self._run_job, daemon=True).start()

    def ask_to_stop(self):
        self._stopping.set()

    def stop(self):
        self.ask_to_stop()
        self._job.result(STOP_WITHIN)

    def run(self):
        while not self._stopping.wait(self.pause):
            self.step()

    def step(self):
        raise NotImplementedError

    def _run_job(self):
        try:
            self._job.set_result(self.run())
        except Exception as error:
            self._job.set_exception(error)
