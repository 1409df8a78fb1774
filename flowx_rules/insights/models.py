"""The form of the `insights` block. Only `enrich` loads this module, as pydantic is slow to import."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from flowx_rules.common.json_access import Json


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PipelineInsight(_Strict):
    """What one pipeline is for, and what it should become."""

    pipeline: str = Field(description="A name in the inventory's `pipelines`. Each has one insight at most.")
    pattern_name: str | None = Field(None, description="A few words for the kind of pipeline that it is.")
    intent: str | None = Field(None, description="What it achieves, in the terms of those who rely on it.")
    databricks_pattern: str | None = Field(None, description="How to achieve that on Databricks.")
    recommended_databricks_features: list[str] | None = Field(None, description="The features that this takes.")
    conversion_notes: list[str] | None = Field(None, description="What whoever converts it must know.")


class LineageEdge(_Strict):
    """The edge of the inventory on which a relationship rests."""

    edge_type: Literal["control", "data"] = Field(description="`control` for a call, `data` for a hand-off.")
    edge_identity: str = Field(
        description="A call's `activity_name`, or a hand-off's `match_key`, in which `{name}` may stand for `<P>`."
    )


class PipelineRelationship(_Strict):
    """What a call or a hand-off between two pipelines means."""

    from_pipeline: str = Field(description="The caller, or either end of a hand-off.")
    to_pipeline: str = Field(description="The callee, or the other end of the hand-off.")
    lineage_edge: LineageEdge
    relationship_summary: str | None = Field(None, description="What passes between the two, and why.")
    databricks_pattern: str | None = Field(None, description="How to keep the link on Databricks.")
    risk_if_ignored: str | None = Field(None, description="What goes wrong if the link is lost.")


class Insights(_Strict):
    """Judgement about a factory. It may cover only some pipelines, and refers only to what the inventory holds."""

    overview: str | None = Field(None, description="The factory as a whole.")
    pipeline_insights: list[PipelineInsight] = []
    pipeline_relationships: list[PipelineRelationship] = []


def build_json_schema() -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Insights.model_json_schema()}
