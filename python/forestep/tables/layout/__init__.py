"""Where a table lies in its grid, and what each column is."""
