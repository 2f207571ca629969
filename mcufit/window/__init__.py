"""`[window]`: a fit whose X is known at build time. It goes solve, plan, schedule, emit."""
