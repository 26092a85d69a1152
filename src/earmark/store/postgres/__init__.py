"""PostgreSQL, for several servers. Only this package imports psycopg."""
