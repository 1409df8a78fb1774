"""The tables that are both the lists of the HTML report and the sheets of the workbook."""
