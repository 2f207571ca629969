"""The release, which generated files and the package's metadata both state."""

VERSION = "0.3.0"
