"""Which of the connector's own variables the programs that it starts are given."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

CERTIFICATE_FILES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)
NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_DIR", *CERTIFICATE_FILES),
)
INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ"),
    *("LANG", "LANGUAGE", "LC_*", "XDG_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("SSH_AUTH_SOCK", "GNUPGHOME", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_CONFIG_GLOBAL"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *NETWORK,
)
API_KEYS = "*_API_KEY"  # model credentials, whichever agent they are for

UNMISTAKABLE = 16  # characters. A shorter secret may be part of a path by chance


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def reveals(value: str, secrets: Collection[str]) -> bool:
    return any(
        secret in value if len(secret) >= UNMISTAKABLE else secret == value
        for secret in filter(None, secrets)
    )
