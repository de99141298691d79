"""What queries are written with: expressions, aggregates and distances."""
