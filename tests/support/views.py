"""A release's `views.sql`, loaded into DuckDB."""

import duckdb


def views_of(release):
    """A function from a query to its rows."""
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(f"SET file_search_path = '{release}'")
    connection.execute((release / "views.sql").read_text())
    return lambda query: connection.execute(query).fetchall()
