"""The names of the colour conditions. Imports nothing slow, so that settings can use it."""

AUGMENTATIONS = ("hsv_light", "hsv_heavy")
PAPER_CONDITIONS = ("none", "macenko", "reinhard", "grayscale", "grayscale_equalized", *AUGMENTATIONS)
CONDITIONS = (*PAPER_CONDITIONS, "macenko_slide", "reinhard_slide", "vahadane")
NEEDS_TARGET = frozenset({"macenko", "reinhard", "macenko_slide", "reinhard_slide", "vahadane"})

# Part of every fingerprint that depends on a condition: raise it when any output pixel can change.
CODE_VERSION = 1
