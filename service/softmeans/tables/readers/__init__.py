"""From bytes and frames to columns of cells. What the cells mean is not decided here."""
