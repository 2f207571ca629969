"""The one reader of tables: CSV, TSV, whitespace columns, serial logs and xlsx, as people save them."""
