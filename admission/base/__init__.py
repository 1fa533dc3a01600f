"""What every layer uses: errors, limits, regular expressions, wildcards and the data folder."""
