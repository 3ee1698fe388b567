"""A thread that repeats one step, and whose failure is not lost."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event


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
        threads = ThreadPoolExecutor(1)
        self._job = threads.submit(self.run)
        threads.shutdown(wait=False)

    def ask_to_stop(self):
        self._stopping.set()

    def stop(self):
        self.ask_to_stop()
        self._job.result()

    def run(self):
        while not self._stopping.wait(self.pause):
            self.step()

    def step(self):
        raise NotImplementedError
