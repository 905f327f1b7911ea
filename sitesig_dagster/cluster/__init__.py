"""Running steps on Celery workers."""
