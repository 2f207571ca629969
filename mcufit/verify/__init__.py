"""One verification for every kind of kernel and every place that it runs."""
