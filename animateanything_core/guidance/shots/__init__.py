"""Shots that are longer than one pass of a video model, end frames, and loops."""
