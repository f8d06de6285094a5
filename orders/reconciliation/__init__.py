"""Redis may lose writes, so this package makes it agree with PostgreSQL again."""
