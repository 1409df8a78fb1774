"""The analyses behind `impact`, `order`, `plan`, `lint` and `clones`. Rules decide, and these modules build results."""
