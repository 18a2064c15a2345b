"""Clips to train on, and what is cached about them."""
