"""Model cards, score tables, and export of weights to a directory or the Hub."""
