"""The names of the colour conditions. Imports nothing slow, so that settings can use it."""

AUGMENTATIONS = ("hsv_light", "hsv_heavy")
PAPER_CONDITIONS = ("none", "macenko", "reinhard", "grayscale", "grayscale_equalized", *AUGMENTATIONS)
CONDITIONS = (*PAPER_CONDITIONS, "macenko_slide", "reinhard_slide", "vahadane", "wsics")
# Trained on a cohort's own slides, one for each site, so it is no fixed condition.
CYCLEGAN = "cyclegan"
STUDY_CONDITIONS = (*CONDITIONS, CYCLEGAN)

# A normaliser fails its check when it changes more than this share of the tissue's structure.
MOST_CHANGED = 0.05

# Part of every fingerprint that depends on a condition: raise it when any output pixel can change.
CODE_VERSION = 1
