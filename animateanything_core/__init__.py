"""Motion controls to one optical flow, and that flow to video. Plain PyTorch, no ComfyUI."""
