"""A loopback server that pages, throttles and fails as the Data Factory, Synapse and Fabric APIs do."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from azure.core.credentials import AccessToken

from flowx_rules.pull.targets import parse_target

GUID = "11111111-2222-3333-4444-555555555555"
TARGETS = {
    "datafactory": f"/subscriptions/{GUID}/resourceGroups/g/providers/Microsoft.DataFactory/factories/shop",
    "synapse": "https://shop.dev.azuresynapse.net",
    "fabric": GUID,
}
COLLECTIONS = {
    "pipeline": "pipelines",
    "dataset": "datasets",
    "linkedservice": "linkedservices",
    "dataflow": "dataflows",
    "trigger": "triggers",
    "notebook": "notebooks",
    "sqlscript": "sqlScripts",
    "sparkjobdefinition": "sparkJobDefinitions",
}


class FakeCredential:
    def __init__(self):
        self.scopes = set()

    def get_token(self, *scopes, **_):
        self.scopes.update(scopes)
        return AccessToken("test-token", 2**40)


class FakeService:
    """`lists` maps a path to its items, and `replies` maps a path to (status, headers, body) replies to send first."""

    def __init__(self, platform, page_size=2):
        self.lists, self.replies, self.requests = {}, {}, []
        self.page_size = page_size
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler)
        self._server.service = self
        self.target = parse_target(TARGETS[platform])._replace(endpoint=f"http://127.0.0.1:{self._server.server_port}")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def load_git_directory(self, directory):
        for path in sorted(directory.rglob("*.json")):
            definition = json.loads(path.read_bytes())
            kind = path.parent.name.lower().removesuffix("s")
            if kind == "factory" and (parameters := definition.get("properties", {}).get("globalParameters")):
                self.lists["/globalParameters"] = [{"name": "default", "properties": parameters}]
            elif kind in COLLECTIONS:
                self.lists.setdefault(f"/{COLLECTIONS[kind]}", []).append(definition | {"etag": "1"})

    def count_requests(self, path):
        return sum(requested_path == path for _, requested_path in self.requests)

    def build_reply(self, method, url, body):
        path = unquote(urlsplit(url).path).removeprefix(self.target.path)
        query = dict(parse_qsl(urlsplit(url).query))
        self.requests.append((method, path))
        if self.replies.get(path):
            return self.replies[path].pop(0)
        is_fabric = self.target.platform == "fabric"
        is_query = re.search("query", path, re.IGNORECASE) is not None
        if is_query != (method == "POST") or is_fabric == ("api-version" in query):
            return 400, {}, {}
        if is_query and not body.keys() >= {"lastUpdatedAfter", "lastUpdatedBefore"}:
            return 400, {}, {}
        start = int(body.get("continuationToken") or query.get("continuationToken") or query.get("skip") or 0)
        items, end = self.lists.get(path, []), start + self.page_size
        page = {"value": items[start:end]}
        if end < len(items) and (is_query or is_fabric):
            page["continuationToken"] = str(end)
        elif end < len(items):
            page["nextLink"] = f"{self.target.endpoint}{self.target.path}{path}?api-version=1&skip={end}"
        return 200, {}, page


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, headers, reply = self.server.service.build_reply(self.command, self.path, body)
        if self.headers.get("Authorization") != "Bearer test-token":
            status = 401
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
