"""A group's rows in some order: by score, by value or by time."""
