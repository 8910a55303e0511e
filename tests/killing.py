import os
import signal

from distributed import WorkerPlugin


class KillOnce(WorkerPlugin):
    """Sends SIGKILL to the first worker that starts its n-th task of each name."""

    def __init__(self, names, folder):
        self.left, self.folder = dict(names), folder

    def transition(self, key, start, finish, **_):
        name = str(key).rpartition("-")[0]
        if finish == "executing" and name in self.left:
            self.left[name] -= 1
            if self.left[name] == 0 and not (self.folder / name).exists():
                (self.folder / name).touch()
                os.kill(os.getpid(), signal.SIGKILL)
