"""What every importer shares: its options, text, workbooks, columns and positions."""
