"""Decision logic, with no I/O."""
