"""From a Table to the points that a method fits or scores, and from its centers back."""
