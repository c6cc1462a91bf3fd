"""Two things set side by side: orders, ratings, clusterings or samples."""
