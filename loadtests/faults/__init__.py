"""Breaks a live sale, then checks what the buyers were told against what was stored."""
