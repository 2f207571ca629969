"""The C emitter: Jinja2 set up for C, and the two files that every kind writes."""
