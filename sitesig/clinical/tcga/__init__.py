"""TCGA by project name: `fetch.fetch_sources` keeps the raw files, and `cohort.tcga_cohort` reads them."""
