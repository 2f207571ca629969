"""From each kind's plan to operations on exact integers."""
