"""Bytes as text."""

from charset_normalizer import from_bytes


def decode(raw: bytes) -> str | None:
    """The text of a file in UTF-8, UTF-16 or the Western Windows encoding, or None if it is not text."""
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    return None if match is None else str(match)
