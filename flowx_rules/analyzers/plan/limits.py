"""The limits of `plan`."""

# The most waves that --waves or a pin may ask for.
WAVES = 100
