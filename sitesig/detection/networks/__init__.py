"""The paper's three networks, from uint8 patches (N, H, W, 3) to class logits (N, h, w, C)."""
