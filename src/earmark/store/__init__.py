"""The SQL store: the only durable state. Everything in memory is a cache of it."""
