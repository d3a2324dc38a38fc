"""JSON bodies, decoded without making a Python object of every cell at once."""
