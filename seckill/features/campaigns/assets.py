"""Names the page's files, which are served and versioned beside the core's."""

from pathlib import Path

_FOLDER = Path(__file__).parent / "static/seckill"
FILES = [_FOLDER / "channel.css", _FOLDER / "channel.min.js"]
