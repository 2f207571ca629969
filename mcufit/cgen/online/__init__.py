"""An online fit's plan as C."""
