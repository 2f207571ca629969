"""Plans and schedules as C."""
