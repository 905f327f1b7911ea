"""The detection experiments' part of the graph."""

from sitesig.pipeline.step import Step

DETECTION_STEPS: tuple[Step, ...] = ()
