"""A flow applied to a picture or to noise."""
