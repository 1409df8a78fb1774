"""Short labels for assets and stores. Two different assets never get the same labels."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from flowx_rules.reports.model import AssetKey, ReportModel

_SCHEME = re.compile(r"^\w+://|^linkedservice:")
_CLOUD_DOMAIN = re.compile(r"\.(?:\w+\.core\.windows\.net|database\.windows\.net|sql\.azuresynapse\.net)\b")
_DATABRICKS_HOST = re.compile(r"adb-[\d.]+\.azuredatabricks\.net")
# The id of such a store is a secret's name or a GUID, which says less than the name of its linked service.
_OPAQUE_STORE = re.compile(r"(?:keyvault|connection|fabric)://")


class AssetLabel(NamedTuple):
    path: str  # The asset's key without the store's address.
    store: str
    is_path_unique: bool


def build_asset_labels(model: ReportModel, assets: Collection[AssetKey]) -> dict[AssetKey, AssetLabel]:
    services = model.linked_services_by_store
    stores = {asset.store for asset in assets}
    store_labels = _keep_unique({store: _shorten_store(store, services[store]) for store in stores})
    signatures = {
        asset: signature
        for location, signature in model.get_rows("signature")
        if (asset := model.assets_by_location.get(location)) and "://" in asset.key
    }
    paths = {asset: signatures.get(asset, asset.key) for asset in assets}
    counts_in_store = Counter((asset.store, path) for asset, path in paths.items())
    paths = {asset: path if counts_in_store[asset.store, path] == 1 else asset.key for asset, path in paths.items()}
    path_counts = Counter(paths.values())
    return {asset: AssetLabel(path, store_labels[asset.store], path_counts[path] == 1) for asset, path in paths.items()}


def _shorten_store(store: str, linked_services: list[str]) -> str:
    if linked_services and _OPAQUE_STORE.match(store):
        return linked_services[0]
    return _DATABRICKS_HOST.sub("databricks", _CLOUD_DOMAIN.sub("", _SCHEME.sub("", store)))


def _keep_unique(labels: Mapping[str, str]) -> dict[str, str]:
    """Return `labels`, with the key in place of each label that several keys share."""
    counts = Counter(labels.values())
    return {key: label if counts[label] == 1 else key for key, label in labels.items()}
