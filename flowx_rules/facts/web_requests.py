"""Facts about the requests of Web activities. The rules decide which of them access data."""

from collections.abc import Iterator
from functools import cached_property

from flowx_rules.datalog import Row
from flowx_rules.facts.provider import FactProvider
from flowx_rules.interpreter import Trace
from flowx_rules.interpreter.records import WebRequest
from flowx_rules.locations import Location
from flowx_rules.locations.addresses import parse_address
from flowx_rules.locations.web import format_endpoint, parse_web_location
from flowx_rules.symbolic.rendering import render_signature

# Names a store whose address has a slot, as a linked service would.
_SERVICE_NAME = "Web"


class WebRequestFacts(FactProvider):
    def __init__(self, trace: Trace) -> None:
        self._requests = sorted(trace.web_requests)

    @cached_property
    def locations(self) -> dict[WebRequest, Location]:
        locations = {request: parse_web_location(request.url, _SERVICE_NAME) for request in self._requests}
        return {request: location for request, location in locations.items() if location}

    def iter_web_request(self) -> Iterator[Row]:
        for request in self._requests:
            method = render_signature(request.method)
            audience = render_signature(parse_address(request.resource).host)
            location = self.locations.get(request)
            location_id = location.id if location else ""
            yield request.pipeline, request.activity, method, format_endpoint(request.url), audience, location_id
