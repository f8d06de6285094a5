"""This child process prints captchas, one to a line, until nobody reads them any more.

Its argument is their kind: `image` or `audio`.
"""

import base64
import os
import secrets
import signal
import sys
from collections.abc import Iterator

from captcha.audio import AudioCaptcha
from captcha.image import ImageCaptcha


def puzzle() -> tuple[str, int]:
    """Returns a sum and its answer, which is any from 10 to 99 with equal chance."""
    answer, step = 10 + secrets.randbelow(90), 1 + secrets.randbelow(9)
    return f"{answer - step}+{step}", answer


def images() -> Iterator[tuple[int, bytes]]:
    painter = ImageCaptcha(width=200, height=70)
    painter.character_rotate = (-12, 12)  # Turned further, a plus reads as a times sign.
    while True:
        question, answer = puzzle()
        yield answer, painter.generate(question, format="jpeg").getvalue()


def sounds() -> Iterator[tuple[int, bytes]]:
    """Each speaks four digits. The first is never 0, since an answer is read as a number."""
    speaker = AudioCaptcha()
    while True:
        answer = 1000 + secrets.randbelow(9000)
        yield answer, bytes(speaker.generate(str(answer)))


def main() -> None:
    os.nice(5)  # The gate comes first.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    media_type, make = {"image": ("image/jpeg", images), "audio": ("audio/wav", sounds)}[
        sys.argv[1]
    ]
    for answer, content in make():
        print(answer, f"data:{media_type};base64,{base64.b64encode(content).decode()}", flush=True)


if __name__ == "__main__":
    main()
