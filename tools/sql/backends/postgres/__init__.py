"""A PostgreSQL database, queried on its server. Only this package needs the extra `postgres`."""
