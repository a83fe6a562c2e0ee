"""Shop platforms. Each package has the name of its settings section."""
