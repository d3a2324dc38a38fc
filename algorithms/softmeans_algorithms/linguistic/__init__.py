"""Linguistic fuzzy c-means (Auephanwiriyakul and Keller, 2002), on fuzzy numbers' α-cuts."""
