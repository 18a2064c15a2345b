"""Value types and their arithmetic: arrows, camera paths, depth and flow."""
