"""The handler for Web and WebHook activities. Rules classify the recorded requests."""

import re
from urllib.parse import unquote

from msgspec import Struct

from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.handler import Handler, get_property
from flowx_rules.interpreter.records import WebRequest
from flowx_rules.locations.addresses import parse_address
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import has_slot

WEB_ACTIVITY_TYPES = ("WebActivity", "WebHook")

# Fabric has `relativeUrl`, which is relative to the URL of the activity's connection.
_REQUEST_PROPERTIES = ("method", "url", "relativeUrl", "authentication.resource")
_POWER_BI_HOST = "api.powerbi.com"
_CREATE_RUN_URL = re.compile(
    r"(?:/factories/(?P<factory>[^/]+)|//(?P<workspace>[^./]+)\.dev\.azuresynapse\.net)?"
    r"/pipelines/(?P<pipeline>[^/]+)/createRun",
    re.IGNORECASE,
)


class CreateRunTarget(Struct, frozen=True):
    factory: str  # Empty if the URL names no factory and no workspace.
    pipeline: str


def parse_create_run_url(url: str) -> CreateRunTarget | None:
    """Return the pipeline that a request to `url` starts, or None if it starts none or the name is unknown."""
    match = _CREATE_RUN_URL.search(url)
    if not match or has_slot(match["pipeline"]):
        return None
    return CreateRunTarget(match["factory"] or match["workspace"] or "", unquote(match["pipeline"]))


def interpret_web_activity(context: ActivityContext) -> None:
    if context.invocation.uses_defaults:
        return
    method, url, relative_url, resource = (
        context.evaluate_text(get_property(context.activity, path)) for path in _REQUEST_PROPERTIES
    )
    request = WebRequest(*context.activity_key, method.upper(), url or relative_url, resource)
    context.factory_context.trace.web_requests.add(request)
    # Only the host is displayed, because the path of a webhook URL is its credential.
    context.record_code_call("web", render_signature(parse_address(url).host))


def interpret_model_refresh(context: ActivityContext) -> None:
    """Record Fabric's semantic model refresh as the Power BI request that it sends."""
    if context.invocation.uses_defaults:
        return
    model_id = context.evaluate_text(get_property(context.activity, "datasetId"))
    url = f"https://{_POWER_BI_HOST}/v1.0/myorg/datasets/{model_id}/refreshes"
    context.factory_context.trace.web_requests.add(WebRequest(*context.activity_key, "POST", url, ""))
    context.record_code_call("web", _POWER_BI_HOST)


HANDLERS = {
    **dict.fromkeys(WEB_ACTIVITY_TYPES, Handler(interpret_web_activity, _REQUEST_PROPERTIES)),
    "PBISemanticModelRefresh": Handler(interpret_model_refresh, ("datasetId",)),
}
