"""Media, flow files, and the tracks and cameras of other tools."""
