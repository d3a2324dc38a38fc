"""From text cells to numbers, dates and words."""
