"""Names the page's files, which are served and versioned beside the core's."""

from pathlib import Path

_FOLDER = Path(__file__).parent / "static/seckill"
FILES = [_FOLDER / name for name in ("channel.css", "channel.js", "tabs.js")]
_MODULES = ("account", "attempt", "client", "dom", "entries", "facts", "format", "session", "tabs")
SCRIPTS = [("channel.js", [f"{name}.js" for name in _MODULES])]
