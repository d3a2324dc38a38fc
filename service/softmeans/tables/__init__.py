"""From files and JSON rows to typed tables, and from tables to the arrays that methods fit."""
