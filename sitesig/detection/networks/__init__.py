"""The paper's three networks, from uint8 patches (N, H, W, 3) to class likelihoods (N, h, w, C)."""
