"""Runs supervisord until its input closes, so that no server outlives the process that began it."""

import os
import signal
import sys
import threading

from supervisor import supervisord


def stop_at_end_of_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    supervisord.main(sys.argv[1:])
