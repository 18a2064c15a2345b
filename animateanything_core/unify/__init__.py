"""Stage 1: arrows, a camera and footage become one flow."""
