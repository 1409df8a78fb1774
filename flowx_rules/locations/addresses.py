"""Parses URLs and connection strings. Callers keep only the parts that identify a store."""

import re
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.common.redaction import is_secret_name, looks_generated
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import SLOT, compute_digest, has_slot

_KEY_VALUE_PAIR = re.compile(r"""(?:^|;)([^=;]+)=\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|\{[^}]*\}|[^;]*)""")
_SCHEME = re.compile(r"^(?:[a-z][a-z0-9+:]*://|tcp:|\\\\|//)", re.IGNORECASE)
_HOST = re.compile(r"\w[\w.$-]*|\.")
_QUERY_PARAMETER = re.compile(r"[?&]([^=&?#]+)=([^&#]*)")
_DESCRIPTOR_PAIR = re.compile(r"\(\s*(\w+)\s*=([^()]*)\)")
_ORACLE_JDBC_PREFIX = re.compile(r"^jdbc:oracle:[^@]*@", re.IGNORECASE)
_ORACLE_SID_SUFFIX = re.compile(r"(?<=:\d{4}):(?=\w+$)")
# Query parameters that page, filter, format or sign a request. They do not select another resource.
_INCIDENTAL_PARAMETER = re.compile(
    r"\$.*|.*(page|date|time|cursor|limit|offset|version|modified|updated|created).*|(start|end|from|next|sort|max).*"
    r"|top|skip|size|count|to|since|until|after|before|filter|where|select|expand|order(by)?|fields|format|lang|locale"
    r"|v|user(name)?|login|(client|app)_?id|s[vsrtpe]|s(rt|pr|ip|dd)|sk[a-z]{1,3}|x-amz-.*",
    re.IGNORECASE,
)
# Placeholders for a redacted address, and sign-in hosts that many tenants share.
_PLACEHOLDER_ADDRESS = re.compile(
    r"(redacted|removed|hidden|masked|placeholder|changeme|todo|tbd|dummy|null|none|x{3,}|__.*__|[0-]+)(\..*)?"
    r"|(login|test)\.salesforce\.com"
)


class Address(NamedTuple):
    host: str = ""  # Lower case. Empty if the host is blank or redacted.
    port: str = ""
    path: tuple[str, ...] = ()


@lru_cache(maxsize=4096)
def parse_address(text: str) -> Address:
    """Parse a URL, a UNC path or `tcp:host,port`. The user name, the password and the query are dropped."""
    remainder = _SCHEME.sub("", text.strip()).partition("?")[0].partition(";")[0]
    # Oracle's `user/password@host` has no scheme.
    if re.match(r"[^/]*:.*@|[^/]*@", remainder) or not (_SCHEME.match(text.strip()) or "\\" in remainder):
        remainder = remainder.rpartition("@")[2]
    authority, *path = re.split(r"[/\\]", remainder)
    host, _, port = authority.replace(",", ":").partition(":")
    host, port = host.strip().lower(), port.strip()
    if not is_address(host) or not _HOST.fullmatch(SLOT.sub("p", host)):
        return Address()
    port = port if port.isdigit() or has_slot(port) else ""
    return Address(host, port, tuple(segment for segment in path if segment))


def parse_oracle_address(text: str) -> Address:
    """Parse a connect descriptor, an Easy Connect string or a JDBC URL. The path is the service name or the SID."""
    text = _ORACLE_JDBC_PREFIX.sub("", text.strip())
    if not text.startswith("("):
        return parse_address(_ORACLE_SID_SUFFIX.sub("/", text))
    # With several ADDRESS entries, the first one is used.
    pairs = {key.lower(): value.strip() for key, value in reversed(_DESCRIPTOR_PAIR.findall(text))}
    service_name = pairs.get("service_name") or pairs.get("sid", "")
    return parse_address(f"//{pairs.get('host', '')}:{pairs.get('port', '')}/{service_name}")


def parse_url_query(url: str) -> tuple[str, ...]:
    """Return a sorted `?name=value` for each query parameter that may select a resource. Values become digests."""
    parameters = set()
    for name, value in _QUERY_PARAMETER.findall(url):
        if _INCIDENTAL_PARAMETER.fullmatch(name) or is_secret_name(name) or looks_generated(name):
            continue
        slots = "".join(SLOT.findall(value))
        digest = "" if slots == value else "#" + compute_digest(render_signature(value))
        parameters.add(f"?{name.lower()}={digest}{slots}")
    return tuple(sorted(parameters))


def is_address(text: str) -> bool:
    """Return whether `text` is a real host or database name, not a blank or a placeholder."""
    return bool(text) and not _PLACEHOLDER_ADDRESS.fullmatch(text.lower()) and not re.search(r"[*<>{}#]", text)


def parse_connection_string(text: str) -> dict[str, str]:
    """Return the values by lower-case key without spaces. A URL gives the key `url` and its parameters."""
    if _SCHEME.match(text) or _ORACLE_JDBC_PREFIX.match(text):
        url, _, properties = text.partition(";")
        pairs = [*_QUERY_PARAMETER.findall(url), *_KEY_VALUE_PAIR.findall(properties), ("url", url)]
    else:
        pairs = _KEY_VALUE_PAIR.findall(text)
    return {key.lower().replace(" ", "").strip(): value.strip().strip("\"'") for key, value in pairs}
