"""The database engine, bulk statements and migration runner."""
