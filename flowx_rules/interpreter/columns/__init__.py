"""Records column transfers. These modules are imported only by the interpretation `with_columns`."""
