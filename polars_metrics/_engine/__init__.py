"""What every table shares: from a call to checked summaries. docs/architecture.md has the map."""
