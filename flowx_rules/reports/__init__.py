"""Output formats: terminal text, HTML, diagrams, spreadsheets, SARIF and OpenLineage."""
