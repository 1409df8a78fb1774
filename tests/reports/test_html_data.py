"""The file that the HTML report is, and the grouping of its pipelines."""

import re

from flowx_rules.reports.html.asset_labels import build_asset_labels
from flowx_rules.reports.html.clusters import Cluster, build_clusters
from flowx_rules.reports.html.page import render_html_report
from flowx_rules.reports.model import AssetKey, ReportModel


def list_clusters(cluster):
    children = [member for member in cluster.members if isinstance(member, Cluster)]
    return [cluster, *(descendant for child in children for descendant in list_clusters(child))]


def test_each_of_thousands_of_pipelines_is_in_one_small_cluster():
    folders = {f"P{index:04}": () for index in range(5000)}
    clusters = list_clusters(build_clusters("shop", folders, lambda name: "Wave 1"))
    assert [member for cluster in clusters for member in cluster.members if isinstance(member, str)] == list(folders)
    assert max(len(cluster.members) for cluster in clusters) <= 60


def test_large_folder_is_split_by_group():
    folders = {f"{area}{index:02}": () for area in "ab" for index in range(30)}
    root = build_clusters("shop", folders, lambda name: f"Group {name[0]}")
    assert [(cluster.name, len(cluster.members)) for cluster in root.members] == [("Group a", 30), ("Group b", 30)]


def test_stores_with_one_short_name_keep_their_full_names(shop):
    stores = ["abfss://x.dfs.core.windows.net", "mssql://x.database.windows.net", "mssql://y.database.windows.net/db"]
    labels = build_asset_labels(ReportModel(shop), [AssetKey(store, "dbo.t") for store in stores])
    assert [label.store for label in labels.values()] == [stores[0], stores[1], "y/db"]
    assert not any(label.is_path_unique for label in labels.values())


def test_file_contains_library_license_and_references_no_url(shop):
    html = render_html_report(ReportModel(shop))
    assert "@hpcc-js/wasm-graphviz" in html and "TERMS AND CONDITIONS FOR USE" in html
    assert "default-src 'none'" in html
    assert re.findall(r'(?:src|href)="([^"]*)"', html) == ["data:,"]
