"""Records the answers of a driver, and compares records. It uses only the standard library."""
