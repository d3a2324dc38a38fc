"""A finished fit as one self-contained HTML page."""
