"""supervisord, which stops its programs when the process that started it is gone."""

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
