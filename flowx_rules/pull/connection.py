"""Sends authenticated requests to one host through the Azure SDK, with retries and paging."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, override
from urllib.parse import urljoin, urlsplit

from azure.core import PipelineClient
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, ClientAuthenticationError
from azure.core.pipeline.policies import BearerTokenCredentialPolicy, RetryPolicy, UserAgentPolicy
from azure.core.rest import HttpRequest, HttpResponse
lazy from azure.mgmt.datafactory import DataFactoryManagementClient
lazy from azure.synapse.artifacts import ArtifactsClient

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.errors import FlowxError
from flowx_rules.pull import limits
from flowx_rules.pull.targets import Target

_SCOPES = {
    "datafactory": "https://management.azure.com/.default",
    "synapse": "https://dev.azuresynapse.net/.default",
    "fabric": "https://api.fabric.microsoft.com/.default",
}
_API_VERSIONS = {"datafactory": "2018-06-01", "synapse": "2020-12-01"}
_REQUIRED_ROLES = {
    "datafactory": (
        "the Reader role on the factory; for runs, a role with the read and action permissions of "
        "Microsoft.DataFactory/factories/querypipelineruns and pipelineruns/queryactivityruns"
    ),
    "synapse": "the Synapse Artifact User role on the workspace; for runs, Synapse Monitoring Operator",
    "fabric": "the Contributor role on the workspace, which Fabric requires in order to read a definition",
}
_TARGET_PARTS = {
    "datafactory": "the subscription id, resource group and factory name",
    "synapse": "the workspace name",
    "fabric": "the workspace id",
}


class NotFoundError(FlowxError):
    """The service answered 404."""


class _ReadRetryPolicy(RetryPolicy[HttpRequest, HttpResponse]):
    """Also retries POST, which the SDK does not after a 429 without Retry-After. Every POST here is a query."""

    @override
    def configure_retries(self, options: dict[str, Any]) -> dict[str, Any]:
        return super().configure_retries(options) | {"methods": ("GET", "POST")}


class Connection:
    def __init__(self, target: Target, credential: TokenCredential) -> None:
        self.target = target
        self._send_request = _build_sender(target, credential)

    def send_target_request(
        self, method: str, path: str, body: Json = None, query: Mapping[str, str] = frozendict()
    ) -> HttpResponse:
        """Send a request for `path`, which is relative to the target, and return a successful response."""
        if api_version := _API_VERSIONS.get(self.target.platform):
            query = {"api-version": api_version, **query}
        url = f"{self.target.endpoint}{self.target.path}{path}"
        return self._send_http_request(HttpRequest(method, url, params=dict(query), json=body))

    def get_url(self, url: str) -> HttpResponse:
        """Follow a link from a response. One to another host is refused, since it would receive the token."""
        url = urljoin(self.target.endpoint, url)
        origin = f"{urlsplit(url).scheme}://{urlsplit(url).netloc}".lower()
        if origin.removesuffix(":443") != self.target.endpoint:
            raise FlowxError(f"{self.target.endpoint} links to {origin}; the access token is not sent to another host")
        return self._send_http_request(HttpRequest("GET", url))

    def iter_items(self, path: str, body: Mapping[str, Json] | None = None) -> Iterator[Mapping[str, Json]]:
        """Yield the items on every page of a list (GET), or of the query `body` (POST)."""
        response = self.send_target_request("GET" if body is None else "POST", path, body)
        seen = set()
        for _ in range(limits.REPLY_PAGES):
            page = parse_body(response)
            yield from get_objects(page if isinstance(page, list) else get_object(page).get("value"))
            link, token = get_object(page).get("nextLink"), get_object(page).get("continuationToken")
            if not link and not token:
                return
            if str(link or token) in seen:
                break
            seen.add(str(link or token))
            if link:
                response = self.get_url(str(link))
            elif body is None:
                response = self.send_target_request("GET", path, query={"continuationToken": str(token)})
            else:
                response = self.send_target_request("POST", path, {**body, "continuationToken": token})
        raise FlowxError(f"{self.target.endpoint}: the pages of {path} do not end")

    def _send_http_request(self, request: HttpRequest) -> HttpResponse:
        try:
            # The SDK refuses to send a token over HTTP, which only a test server on loopback uses.
            response = self._send_request(request, enforce_https=urlsplit(request.url).hostname != "127.0.0.1")
        except ClientAuthenticationError as error:
            raise FlowxError(f"cannot sign in to Azure; run `az login`. {error.message}") from None
        except AzureError as error:
            raise FlowxError(f"cannot reach {self.target.endpoint}: {error.message}") from None
        if response.status_code >= 300:
            raise self._build_error(response, urlsplit(request.url).path)
        return response

    def _build_error(self, response: HttpResponse, path: str) -> FlowxError:
        platform = self.target.platform
        message = f"{self.target.endpoint}{path}: HTTP {response.status_code}"
        if response.status_code == 401:
            advice = f"run `az login --tenant TENANT` with the tenant of `{self.target.name}`"
            return FlowxError(f"{message}: the token was rejected; {advice}. You need {_REQUIRED_ROLES[platform]}")
        if response.status_code == 403:
            return FlowxError(f"{message}: you need {_REQUIRED_ROLES[platform]}")
        if response.status_code == 404:
            return NotFoundError(f"{message}: not found; check {_TARGET_PARTS[platform]} in TARGET")
        return FlowxError(f"{message} {response.reason}; run the command again to resume")


def parse_body(response: HttpResponse) -> Json:
    try:
        return response.json()
    except ValueError, RecursionError:
        raise FlowxError(f"{response.url.partition('?')[0]}: the response is not JSON") from None


def _build_sender(target: Target, credential: TokenCredential) -> Callable[..., HttpResponse]:
    """Return the SDK client's request method. Its typed operations would drop properties that the models lack."""
    retries = limits.REQUEST_RETRIES
    # These replace the defaults, which follow redirects and can register a resource provider.
    policies: list[Any] = [
        UserAgentPolicy(user_agent="flowx-rules"),
        _ReadRetryPolicy(retry_total=retries, retry_status=retries),
        BearerTokenCredentialPolicy(credential, _SCOPES[target.platform]),
    ]
    if target.platform == "datafactory":
        subscription = target.path.split("/")[2]
        return DataFactoryManagementClient(credential, subscription, target.endpoint, policies=policies).send_request
    if target.platform == "synapse":
        return ArtifactsClient(credential, target.endpoint, policies=policies)._send_request
    client: PipelineClient[HttpRequest, HttpResponse] = PipelineClient(target.endpoint, policies=policies)
    return client.send_request
