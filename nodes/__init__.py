"""Thin ComfyUI nodes and routes over the core. No other code imports ComfyUI."""
