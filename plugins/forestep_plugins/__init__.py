"""Built-in plugins. Each package is an entry point that imports nothing heavy."""
