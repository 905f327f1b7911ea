"""Features that users bring: reading them, and telling them from identifiers and outcomes."""
