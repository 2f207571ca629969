"""The spec: from a TOML file to checked, frozen data."""
