"""One handler for each activity type that accesses data."""
