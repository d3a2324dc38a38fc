"""From columns of cells, whichever door they came by, to a Table with a role for each column."""
