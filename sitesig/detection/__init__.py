"""Cancer detection across scanners (Swiderska-Chadaj et al. 2020)."""
