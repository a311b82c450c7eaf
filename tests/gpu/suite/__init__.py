"""What runs the rows of `make test-gpu`. It uses only the standard library."""
