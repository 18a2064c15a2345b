"""A package, so that the browser closes before any other test needs an event loop."""
