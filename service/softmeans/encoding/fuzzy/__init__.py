"""Intervals, fuzzy numbers and words: from a table's cells and column groups to fuzzy rows."""
