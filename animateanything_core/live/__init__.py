"""What the editor shows while the artist works, made by the same code as the real flow."""
