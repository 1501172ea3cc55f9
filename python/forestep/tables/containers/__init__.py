"""From a file or a frame to a grid of cells."""
