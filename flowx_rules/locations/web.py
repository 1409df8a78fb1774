"""Parses the URL of a Web activity. Its path may be a credential, so only known parts of it are kept."""

import re
from urllib.parse import unquote

from flowx_rules.locations import kinds
from flowx_rules.locations.addresses import parse_address
from flowx_rules.locations.location import Location
from flowx_rules.locations.paths import build_directory_location, build_path_location, split_storage_url
from flowx_rules.locations.stores import Store
from flowx_rules.symbolic.rendering import render_signature

# The path segments that identify an API operation.
_API_WORDS = frozenset(
    {
        *("secrets", "oauth2", "oauth", "token", "subscriptions", "providers", "createrun"),
        *("pipelineruns", "querypipelineruns", "triggers", "groups", "datasets", "servers", "models", "refreshes"),
        *("webhook", "webhookb2", "track", "workflows", "sendmail"),
    }
)
_STORAGE_HOST = re.compile(r".+\.(?:blob|dfs)\.(?:core|fabric)\..+")
_DIRECTORY_QUERY = re.compile(r"[?&](?:comp=list|resource=(?:filesystem|directory))(?:&|$)", re.IGNORECASE)
_DIRECTORY_PARAMETER = re.compile(r"[?&](?:directory|prefix)=([^&]*)", re.IGNORECASE)
_POWER_BI_REFRESH = re.compile(r"/datasets/(?P<model>[^/]+)/refreshes/?$", re.IGNORECASE)
_ANALYSIS_SERVICES_REFRESH = re.compile(
    r"/servers/(?P<server>[^/]+)/models/(?P<model>[^/]+)/refreshes/?$", re.IGNORECASE
)


def format_endpoint(url: str) -> str:
    """Return the lower-case `host/path` of `url`, in which each segment that is not a known API word is `_`."""
    address = parse_address(url if "://" in url else "https://" + url)
    words = (segment if segment in _API_WORDS else "_" for segment in map(str.lower, address.path))
    return f"{render_signature(address.host)}/{'/'.join(words)}"


def parse_web_location(url: str, service: str) -> Location | None:
    """Return the file, directory or model that `url` names, if it has the form of a storage or a refresh URL."""
    base_url = url.partition("?")[0]
    address = parse_address(base_url)
    if _STORAGE_HOST.fullmatch(address.host) and (store_and_path := split_storage_url(base_url, service)):
        store, path = store_and_path[0], unquote("/".join(store_and_path[1]))
        if not _DIRECTORY_QUERY.search(url):
            return build_path_location(store, path)
        directory = _DIRECTORY_PARAMETER.search(url)
        return build_directory_location(store, path, unquote(directory[1]) if directory else "", glob="*")
    if refresh := _ANALYSIS_SERVICES_REFRESH.search(base_url):
        server = f"asazure://{address.host}/{refresh['server'].lower()}"
        store = Store(kinds.ANALYSIS_SERVICES, service, server, has_address=True, is_direct=False)
    elif refresh := _POWER_BI_REFRESH.search(base_url):
        store = Store(kinds.POWER_BI, service, "powerbi://api.powerbi.com", has_address=True, is_direct=False)
    else:
        return None
    return Location(store, "model", (unquote(refresh["model"]).lower(),))
