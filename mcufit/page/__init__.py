"""The report: one HTML page about a kernel of any kind."""
