"""Makes Redis agree with PostgreSQL again."""
