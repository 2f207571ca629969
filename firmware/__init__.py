"""Test firmware: start-up, command loop and board ports."""
