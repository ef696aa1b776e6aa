"""The hash that names generated functions and cached files."""

from __future__ import annotations

from _blake2 import blake2b  # as in hashlib, without the milliseconds that loading OpenSSL takes


def digest(*parts: bytes) -> str:
    return blake2b(b"\0".join(parts), digest_size=16).hexdigest()
