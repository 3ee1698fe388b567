"""Child processes that log to a file and never outlive their test."""

import os
import signal
import subprocess
from contextlib import contextmanager

from tests.support.waiting import wait_for


def run(*command, **options):
    """Run a command to its end and return its output."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


class Process:
    """Runs inside a `with` block, and may be stopped and started again there."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder, command, **popen_options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.command = command
        self._popen_options = popen_options
        self._log = folder / "output.log"
        self._log.touch()
        self._child = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def is_ready(self):
        return True

    def launch(self):
        """Start, without waiting until it is ready."""
        assert not self.running
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._popen_options,
            )

    def wait_until_ready(self):
        wait_for(lambda: not self.running or self.is_ready(), timeout=120, ignoring=[OSError])
        assert self.running, f"{self.command[0]} exited with status {self._child.returncode}"

    def start(self):
        self.launch()
        self.wait_until_ready()
        return self

    def stop(self):
        """Ask it to stop, and return its exit status."""
        self._child.send_signal(self.stop_signal)
        return self._child.wait(timeout=60)

    def kill(self):
        if self.running:
            self._child.kill()
            self._child.wait()

    @contextmanager
    def frozen(self):
        """It keeps its locks and connections, and does nothing."""
        self._child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.kill()
        # pytest shows what was printed only beside a failure.
        print(f"--- {self._log}\n{self.log[-10_000:]}")
