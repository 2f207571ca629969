"""The one reader of tables: CSV, TSV, whitespace columns and xlsx, as people save them."""
