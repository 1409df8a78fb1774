"""The limits of the programs that open a report."""

# Mermaid rejects a diagram with more edges, unless its host raises `maxEdges`.
MERMAID_MAX_EDGES = 500
# Mermaid rejects a longer diagram, unless its host raises `maxTextSize`.
MERMAID_MAX_CHARACTERS = 50_000
# Excel's limit of 1,048,576 rows in a sheet, less the header.
EXCEL_MAX_DATA_ROWS = 1_048_575
# Excel's limit on the text of one cell.
EXCEL_MAX_CELL_CHARACTERS = 32_767
