"""cBioPortal's PanCancer Atlas studies. Replies are returned raw, for the snapshots."""

import json
from typing import Any

from sitesig.clinical.tcga.web import Web
from sitesig.errors import InputError


def study_of(project: str) -> str:
    cancer = project.removeprefix("TCGA-").lower()
    return f"{'coadread' if cancer in ('coad', 'read') else cancer}_tcga_pan_can_atlas_2018"


class CbioportalClient:
    def __init__(self, web: Web) -> None:
        self._web = web
        self.url = web.services.cbioportal

    def release(self, study: str) -> str:
        """When the study was last imported."""
        return self._web.content(f"{self.url}/studies/{study}", parse=lambda b: json.loads(b)["importDate"])

    def patient_data(self, study: str) -> list[Any]:
        """A row for each patient and attribute. Unpaged, the API sends up to ten million."""
        return self._list(f"studies/{study}/clinical-data?clinicalDataType=PATIENT")

    def mutations(self, study: str, gene: str) -> dict[str, Any]:
        """The gene's mutations, and the samples sequenced: only in those does no row mean wild type."""
        genes = self._list("genes/fetch?geneIdType=HUGO_GENE_SYMBOL", [gene])
        if not genes:
            raise InputError(
                f"'{gene}' is neither a named outcome nor a gene that cBioPortal knows. "
                "Use the gene's HUGO symbol, such as TP53."
            )
        query = {"sampleListId": f"{study}_sequenced", "entrezGeneIds": [genes[0]["entrezGeneId"]]}
        return {
            "gene": gene,
            "genes": genes,
            "sequenced": self._list(f"sample-lists/{study}_sequenced/sample-ids"),
            "mutations": self._list(f"molecular-profiles/{study}_mutations/mutations/fetch", query),
        }

    def _list(self, path: str, body: Any = None) -> list[Any]:
        return self._web.content(f"{self.url}/{path}", body=body, parse=_array)


def _array(content: bytes) -> list[Any]:
    rows = json.loads(content)
    if not isinstance(rows, list):
        raise ValueError("not a list")
    return rows
