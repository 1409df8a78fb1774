"""Reads the insights of an enriched inventory."""

from pathlib import Path

from pydantic import ValidationError

from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.insights.models import Insights
from flowx_rules.inventory import get_inventory_path, read_inventory


def read_insights(output_dir: Path) -> Json:
    """Return the insights in `output_dir`, or None. They are validated again, since users can edit the file."""
    path = get_inventory_path(output_dir)
    if not path.exists():
        raise FlowxError(f"{path}: there is no inventory; --output-dir names the directory that `derive` wrote to")
    if not (insights := read_inventory(path).get("insights")):
        return None
    try:
        return Insights.model_validate(insights).model_dump(exclude_defaults=True)
    except ValidationError as error:
        json_path = ".".join(map(str, ("insights", *error.errors()[0]["loc"])))
        raise FlowxError(
            f"{path}: {json_path} does not have the form that `enrich` writes; run `enrich` again"
        ) from None
