"""Keep the secrets of URIs out of all text that may be logged, stored or shown.

These are a login, as in ``s3://key:secret@bucket``, and options such as Azure's ``?sig=``. They are
moved into the environment, where the processes that this one starts find them too. A login then
holds for its whole bucket or server, and options for their path and what lies below it.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote, urlsplit

_PREFIX = "PDT_KEYS_"
_LOGIN = "login"  # beside the paths, which start with a slash
_URI = re.compile(
    r"""
    \b(?P<scheme>(?P<s3>s3)|[a-z][a-z\d+]{0,30})://
    # A password may hold a slash, but what follows a port is a path.
    (?:(?P<user>[^\s:/?@]*):(?(s3)|(?!\d+[/?]))(?P<password>[^\s@]*(?:@[^\s@/?]*)*)@)?
    (?P<host>[\w.:@%$-]*)
    # In a list, a comma or a bracket ends a URI.
    (?:(?P<path>(?:/(?:(?!://)[^?\n])*)?)\?(?P<query>(?:[^\s"',\]}]|,(?=\w+\b(?![:./])))*))?
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The short names make up a shared access signature, which holds only as a whole.
_SECRET_OPTION = re.compile(
    r"(s[a-z]{1,4}|rsc[a-z]|[^=]*(secret|token|password|signature|key)[^=]*)=", re.IGNORECASE
)


def take_keys(text: str) -> str:
    """Return ``text`` with no secrets in its URIs, and remember them."""

    def take(match: re.Match[str]) -> str:
        uri, keys = _split(match)
        if keys:
            remember_keys(uri, keys_for(uri) | keys)
        return uri

    return _URI.sub(take, text)


def without_keys(text: str) -> str:
    return _URI.sub(lambda match: _split(match)[0], text)


def with_keys(store: str, path: str) -> str:
    """Return the URI of ``store`` with the secrets that were given for ``path``, or above it."""
    keys, uri = keys_for(store), urlsplit(store)
    host = f"{keys[_LOGIN]}@{uri.netloc.rpartition('@')[2]}" if _LOGIN in keys else uri.netloc
    nearest = max(filter(f"{path}/".startswith, keys), key=len, default="")
    query = "&".join(filter(None, [uri.query, keys.get(nearest)]))
    return f"{uri.scheme}://{host}/?{query}".removesuffix("?")


def keys_for(uri: str) -> dict[str, str]:
    """Return all that was taken from the URIs of this one's bucket or server."""
    return dict(json.loads(os.environ.get(_variable(uri)) or "{}"))


def remember_keys(uri: str, keys: dict[str, str]) -> None:
    os.environ[_variable(uri)] = json.dumps(keys)


def holds_keys() -> bool:
    return any(name.startswith(_PREFIX) and keys for name, keys in os.environ.items())


@contextmanager
def keys_hidden() -> Iterator[None]:
    """Take secrets out of a failure and its causes. Azure's errors quote the signed URL."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            cause.args = tuple(without_keys(x) if isinstance(x, str) else x for x in cause.args)
            if isinstance(cause, OSError) and isinstance(cause.strerror, str):
                cause.strerror = without_keys(cause.strerror)
            cause = cause.__context__
        raise


def _split(match: re.Match[str]) -> tuple[str, dict[str, str]]:
    """Return a URI without its secrets, and those secrets."""
    keys, user, path = {}, "", match["path"] or ""
    if match["password"] is not None:
        keys[_LOGIN] = ":".join(quote(unquote(x), safe="") for x in match.group("user", "password"))
        user = "" if match["s3"] else f"{match['user']}@"  # S3's user is one of the two keys
    options = match["query"].split("&") if match["query"] else []
    if secrets := [each for each in options if _SECRET_OPTION.match(each)]:
        fixed, template, _ = unquote(path).partition("{date}")
        keys[fixed if template else fixed.rstrip("/") + "/"] = "&".join(secrets)
    query = "&".join(each for each in options if each not in secrets)
    uri = f"{match['scheme']}://{user}{match['host']}{path}" + (f"?{query}" if query else "")
    return (uri if keys else match[0]), keys


def _variable(uri: str) -> str:
    parts = urlsplit(uri)
    return _PREFIX + f"{parts.scheme}://{parts.netloc}".encode().hex()
