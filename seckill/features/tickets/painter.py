"""This child process prints captchas, one to a line, until nobody reads them any more."""

import base64
import os
import secrets
import signal

from captcha.image import ImageCaptcha


def puzzle() -> tuple[str, int]:
    """Returns a sum and its answer, which is any from 10 to 99 with equal chance."""
    answer, step = 10 + secrets.randbelow(90), 1 + secrets.randbelow(9)
    return f"{answer - step}+{step}", answer


def main() -> None:
    os.nice(5)  # The gate comes first.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    painter = ImageCaptcha(width=200, height=70)
    painter.character_rotate = (-12, 12)  # Turned further, a plus reads as a times sign.
    while True:
        question, answer = puzzle()
        image = base64.b64encode(painter.generate(question, format="jpeg").getvalue()).decode()
        print(answer, f"data:image/jpeg;base64,{image}", flush=True)


if __name__ == "__main__":
    main()
