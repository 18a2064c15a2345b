"""A picture taken apart into the layers of a scene: matting, filling, completing and shadows."""
