"""Downloads the definitions and the run history of a live factory. Only this package uses the `azure` extra."""
