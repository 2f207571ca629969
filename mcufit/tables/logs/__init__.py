"""Logs, whose cells are the slots of their lines' commonest shape."""
