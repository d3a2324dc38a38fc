"""Finding the table among the titles, notes and totals of a text file or a worksheet."""
