"""Keep the keys of ``s3://key:secret@bucket`` out of all text that may be logged or shown.

They are moved into the environment, where the processes that this one starts find them too.
"""

import os
import re
from urllib.parse import quote, unquote

_URI = re.compile(r"s3://([^\s:/@]+):([^\s@]*)@([\w.-]*)", re.IGNORECASE)


def take_keys(text: str) -> str:
    """Return ``text`` with no keys in its URIs, and remember them for each bucket."""

    def take(match: re.Match[str]) -> str:
        *keys, bucket = match.groups()
        remember_keys(bucket, ":".join(quote(unquote(key), safe="") for key in keys))
        return f"s3://{bucket}"

    return _URI.sub(take, text)


def remember_keys(bucket: str, keys: str) -> None:
    os.environ[_variable(bucket)] = keys


def keys_for(bucket: str) -> str:
    """Return ``key:secret``, or nothing if the store's own ways of finding keys apply."""
    return os.environ.get(_variable(bucket), "")


def _variable(bucket: str) -> str:
    return f"PDT_S3_KEYS_{bucket.encode().hex()}"
