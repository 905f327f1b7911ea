"""Which patients each fitted thing was trained on, as its record says."""

from typing import Any

from sitesig.lake.records import Record


def models_in(record: Record) -> list[dict[str, Any]]:
    """A record holds one network, or the heads of several folds. Each has `trained_on`."""
    return [record.facts] if "trained_on" in record.facts else record.facts.get("heads", [])


def trained_on(record: Record, scheme: str, fold: int) -> list[str]:
    return [
        patient
        for model in models_in(record)
        if (model.get("scheme", scheme), model.get("fold", fold)) == (scheme, fold)
        for patient in model["trained_on"]
    ]
