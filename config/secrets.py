"""Compares secrets in constant time."""

import hmac


def compare_secret(actual: str | None, expected: str) -> bool:
    return hmac.compare_digest((actual or "").encode(errors="replace"), expected.encode())
