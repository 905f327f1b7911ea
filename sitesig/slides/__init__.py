"""Reading slides, finding tissue, cutting tiles and measuring images."""
