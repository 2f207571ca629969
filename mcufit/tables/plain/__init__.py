"""Plain tables, whose cells a separator or a workbook tells apart."""
