"""PostgreSQL stores neither NUL nor half of a surrogate pair, so outside text is checked first."""


def is_storable(text: str) -> bool:
    return text.isprintable() or not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text)
