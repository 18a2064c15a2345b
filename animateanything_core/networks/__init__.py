"""The paper's networks. All but `checkpoint` import diffusers, so import them only to run."""
