"""A window's schedules as C."""
