"""Parses the XML of a SQL project or of a dacpac, within the size limit."""

from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring

from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql import limits


class _TreeBuilderWithoutDoctype(TreeBuilder):
    def doctype(self, name: str, public_id: str | None, system_id: str | None) -> None:
        """The entities of a document type could expand to any number of elements."""
        raise ParseError("a DOCTYPE is not supported")


def parse_xml(content: bytes, path: str) -> Element:
    """Return the root of the document `content`, or raise a FlowxError that starts with `path`."""
    if sum(map(content.count, (b"<", b'="', b"='"))) > limits.XML_NODES:
        raise FlowxError(f"{path}: more than the limit of {limits.XML_NODES:,} XML tags and attributes")
    try:
        return fromstring(content, XMLParser(target=_TreeBuilderWithoutDoctype()))
    except (ParseError, LookupError, ValueError) as error:  # The last two are for an unsupported encoding.
        raise FlowxError(f"{path}: invalid XML: {error}") from None
