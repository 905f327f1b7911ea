"""The GDC, cBioPortal and the publishers' files on one loopback port, as their documentation has them.

with MockServices(real_records(clinical, ["BRCA"]), slides=folder) as mock:
    mock.settings                       # what a study's `services` should say
    mock.fail("/gdc/data/", "cut", 429) # the next two such requests go wrong
    mock.publish("Data Release 46.0")   # after changing the folder or mock.records
    mock.requests                       # (path, Range header) of each request
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from sitesig.clinical.tcga.settings import Services

RUNNING_PORTS = set()
KNOWN_FIELDS = {
    "case_id",
    "submitter_id",
    "project.project_id",
    "file_id",
    "file_name",
    "md5sum",
    "file_size",
}


class MockServices:
    def __init__(self, records, slides=None):
        """With `slides`, the files of that folder, named by barcode, are the only slides listed."""
        self.records, self.slides = records, slides
        self.requests, self.known_fields, self.largest_page = [], set(KNOWN_FIELDS), 200
        self.stalled, self.closing = threading.Event(), threading.Event()
        self._faults, self._lock = [], threading.Lock()
        self.publish("Data Release 45.0 - December 04, 2025")

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        RUNNING_PORTS.add(self._server.server_port)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {"gdc": f"{url}/gdc", "cbioportal": f"{url}/cbioportal", "first_wait_s": 0.001}
        self.settings |= {name: f"{url}/published/{name}" for name in ("ancestry", "immune", "deephistology")}
        self.services = Services(**self.settings)
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        RUNNING_PORTS.discard(self._server.server_port)

    def publish(self, release):
        if self.slides:
            self.records.remove_slides()
            for path in sorted(Path(self.slides).glob("*.svs")):
                self.records.add_slide(path.name, path)
        self.release = release

    def fail(self, path_part, *faults):
        """Each fault spoils one request: a status, or "reset", "cut", "stall", "corrupt", "error_page",
        "ignore_range", "wrong_range" or "no_length"."""
        with self._lock:
            self._faults += [(path_part, fault) for fault in faults]

    def count(self, path_part):
        return sum(path_part in path for path, _ in self.requests)

    def next_fault(self, path, byte_range):
        with self._lock:
            self.requests.append((path, byte_range))
            at = next((at for at, (part, _) in enumerate(self._faults) if part in path), None)
            return None if at is None else self._faults.pop(at)[1]

    def answer(self, path, query, body):
        """Bytes for a file, else the value to send as JSON. KeyError means 404."""
        service, _, rest = path[1:].partition("/")
        if service == "published" or (service == "gdc" and rest.startswith("data/")):
            content = self.records.contents[rest.removeprefix("data/")]
            return content if isinstance(content, bytes) else content.read_bytes()
        if path == "/gdc/status":
            return {"status": "OK", "tag": "7.9.1", "version": 1, "data_release": self.release}
        if service == "gdc":
            return self._search({"cases": self.records.cases, "files": self.records.files}[rest], body)
        return self._cbioportal(rest.split("/"), query, body)

    def _search(self, records, body):
        hits = [hit for hit in records.values() if _passes(hit, body["filters"])]
        if sort := body.get("sort"):
            hits.sort(key=lambda hit: hit[sort.removesuffix(":asc")])
        start, size = body.get("from", 0), min(body.get("size", 10), self.largest_page)
        fields = body["fields"].split(",")
        shown = {name.split(".")[0] for name in fields if name in self.known_fields}
        shown |= set(body.get("expand", "").split(","))
        page = [{key: hit[key] for key in hit if key in shown} for hit in hits[start : start + size]]
        pagination = {"count": len(page), "total": len(hits), "size": size, "from": start, "sort": sort}
        pagination |= {"page": start // size + 1, "pages": -(-len(hits) // size)}
        unknown = ", ".join(name for name in fields if name not in self.known_fields)
        warnings = {"fields": f"unrecognized values: [{unknown}]"} if unknown else {}
        return {"data": {"hits": page, "pagination": pagination}, "warnings": warnings}

    def _cbioportal(self, parts, query, body):
        genes = sorted({gene for _, gene in self.records.mutated})
        match parts:
            case ["studies", study] if study in self.records.attributes:
                return {"studyId": study, "importDate": "2025-10-21 10:00:00"}
            case ["studies", study, "clinical-data"]:
                patients = (
                    self.records.attributes[study] if query.get("clinicalDataType") == "PATIENT" else {}
                )
                return [
                    {"studyId": study, "patientId": patient, "clinicalAttributeId": name, "value": value}
                    for patient, row in patients.items()
                    for name, value in row.items()
                    if value and name != "PATIENT_ID"
                ]
            case ["genes", "fetch"]:
                asked = body if query.get("geneIdType") == "HUGO_GENE_SYMBOL" else []
                return [{"entrezGeneId": genes.index(g), "hugoGeneSymbol": g} for g in asked if g in genes]
            case ["sample-lists", name, "sample-ids"]:
                return self.records.sequenced[name.removesuffix("_sequenced")]
            case ["molecular-profiles", profile, "mutations", "fetch"]:
                study = profile.removesuffix("_mutations")
                return [
                    {"sampleId": sample, "patientId": sample[:12], "entrezGeneId": number}
                    for number in body["entrezGeneIds"]
                    for sample in self.records.mutated.get((study, genes[number]), ())
                ]
        raise KeyError(parts)


def _passes(hit, condition):
    if condition["op"] == "and":
        return all(_passes(hit, part) for part in condition["content"])
    values = [hit]
    for key in condition["content"]["field"].split("."):
        found = [value[key] for value in values if key in value]
        values = [item for value in found for item in (value if isinstance(value, list) else [value])]
    return any(value in condition["content"]["value"] for value in values)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock, url = self.server.mock, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        fault = mock.next_fault(url.path, self.headers.get("Range"))
        if fault == "reset":
            return
        if isinstance(fault, int):
            self._send(fault, b'{"message": "injected"}', {"Retry-After": "0"})
        elif fault == "error_page":
            self._send(200, b"<html>Down for maintenance</html>", {"Content-Type": "text/html"})
        else:
            try:
                answer = mock.answer(url.path, dict(parse_qsl(url.query)), body)
            except KeyError:
                self._send(404, b'{"message": "not found"}', {})
            else:
                self._send_range(answer if isinstance(answer, bytes) else json.dumps(answer).encode(), fault)

    do_POST = do_GET

    def _send_range(self, content, fault):
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not asked or fault == "ignore_range":
            self._send(200, content, {}, fault)
        elif int(asked[1]) >= len(content):
            self._send(416, b"", {})
        else:
            start = 0 if fault == "wrong_range" else int(asked[1])
            end = min(int(asked[2] or len(content)), len(content) - 1)
            headers = {"Content-Range": f"bytes {start}-{end}/{len(content)}"}
            self._send(206, content[start : end + 1], headers, fault)

    def _send(self, status, content, headers, fault=None):
        self.send_response(status)
        for name, value in (
            headers | ({} if fault == "no_length" else {"Content-Length": len(content)})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        if fault == "corrupt":
            content = bytes([content[0] ^ 1]) + content[1:]
        try:
            self.wfile.write(content[: len(content) // 2] if fault in ("cut", "stall") else content)
        except ConnectionError:
            return  # the client saw from the headers that it did not want the body
        if fault == "stall":
            self.server.mock.stalled.set()
            self.server.mock.closing.wait(60)

    def log_message(self, *_):
        pass
