"""One adapter for each algorithm, between tables and arrays, and the registry of them."""
