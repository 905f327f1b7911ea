"""Clinical tables, barcodes, sites and outcomes."""
