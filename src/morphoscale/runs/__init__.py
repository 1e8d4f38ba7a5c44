"""From overrides to runs, and from runs to results on disk. PyTorch loads only where needed."""
