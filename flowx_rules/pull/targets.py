"""Parses the TARGET argument of `pull`."""

import re
from typing import Literal, NamedTuple

from flowx_rules.errors import FlowxError

_GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FACTORY = re.compile(
    rf"/?subscriptions/({_GUID})/resourceGroups/([\w.()-]+)/providers/Microsoft\.DataFactory/factories/([\w-]+)/?",
    re.IGNORECASE,
)
_SYNAPSE = re.compile(r"(?:https://)?([a-z0-9-]+)\.dev\.azuresynapse\.net/?", re.IGNORECASE)
_FABRIC = re.compile(_GUID, re.IGNORECASE)


class Target(NamedTuple):
    platform: Literal["datafactory", "synapse", "fabric"]
    name: str  # Of the factory or workspace. For Fabric, its id.
    endpoint: str
    path: str  # The prefix of every request's path.

    @property
    def id(self) -> str:
        return f"{self.platform}:{self.path or self.name}".lower()


def parse_target(text: str) -> Target:
    text = text.strip()
    if match := _FACTORY.fullmatch(text):
        subscription, group, name = match.groups()
        path = f"/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.DataFactory/factories/{name}"
        return Target("datafactory", name, "https://management.azure.com", path)
    if match := _SYNAPSE.fullmatch(text):
        return Target("synapse", match[1].lower(), f"https://{match[1].lower()}.dev.azuresynapse.net", "")
    if _FABRIC.fullmatch(text):
        return Target("fabric", text.lower(), "https://api.fabric.microsoft.com", f"/v1/workspaces/{text.lower()}")
    raise FlowxError(
        f"TARGET `{text}` is none of: a Data Factory resource id (/subscriptions/ID/resourceGroups/GROUP/providers/"
        "Microsoft.DataFactory/factories/NAME), a Synapse endpoint (https://NAME.dev.azuresynapse.net), "
        "a Fabric workspace id"
    )
