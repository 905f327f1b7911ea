"""Patients, sites and outcomes, from users' tables or from TCGA's services."""
