"""Qdrant's REST API on loopback, answered by the client's local mode, with faults to order.

Like Qdrant Cloud it refuses a filter on a field that has no payload index. Like any Qdrant it
refuses a request over the size limit, a second creation, and what is past a strict mode's caps.
A restored snapshot brings back the points, and not the metadata.
"""

import json
import re
import threading
import time
import warnings
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient, models

_STATUSES = {"not found": 404, "already exists": 409}


class Refusal(Exception):
    pass


class StandIn:
    def __init__(self, tls=None):
        self.api_key, self.limit, self.down = None, 32 << 20, False
        self.version, self.prefix, self.caps, self.peers = "1.18.3", "", {}, None
        """`peers` makes it a cluster: for each node, whether it is up."""
        self.faults = []
        """(pattern of "METHOD path", a status or seconds to stall after the work[, headers])."""
        self.requests = []
        self._lock = threading.Lock()
        self.wipe()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def wipe(self):
        self.local, self.indexed, self.created = QdrantClient(":memory:"), defaultdict(dict), {}

    def names(self):
        return sorted(collection.name for collection in self.local.get_collections().collections)

    def snapshot(self, name):
        points, _ = self.local.scroll(name, limit=100_000, with_vectors=True)
        return [models.PointStruct(id=p.id, vector=p.vector, payload=p.payload) for p in points]

    def restore(self, name, points):
        with self._lock:
            self.local.delete(name, models.FilterSelector(filter=models.Filter()))
            self.local.upsert(name, points)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _handler(stand_in):
        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                if stand_in.down:
                    self.close_connection = True
                    return
                request = f"{self.command} {self.path.partition('?')[0]}"
                status, headers, content = stand_in._respond(request, self.headers, body)
                data = json.dumps(content).encode()
                try:
                    self.send_response(status)
                    for header in (headers | {"content-length": len(data)}).items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(data)
                except OSError:  # the client has given up
                    self.close_connection = True

            do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = answer

            def log_message(self, *_):
                pass

        return Handler

    def _respond(self, request, headers, body):
        def error(status, message, more=None):
            return status, more or {}, {"status": {"error": message}}

        self.requests.append((request, len(body), time.monotonic()))
        fault = next((fault for fault in self.faults if re.fullmatch(fault[0], request)), None)
        if fault:
            self.faults.remove(fault)
            if not isinstance(fault[1], float):
                return error(fault[1], "as ordered", *fault[2:])
        if not request.partition(" ")[2].startswith(f"{self.prefix}/"):
            return 404, {}, "a proxy's page"
        request = request.replace(f" {self.prefix}/", " /")
        if request == "GET /":
            return 200, {}, {"title": "qdrant", "version": self.version}
        if self.api_key and headers.get("api-key") != self.api_key:
            return error(401, f"invalid key {headers.get('api-key')}")
        if len(body) > self.limit:
            return error(400, "JSON payload is larger than allowed")
        try:
            with self._lock, warnings.catch_warnings(action="ignore"):
                result = to_jsonable_python(self._apply(request, json.loads(body or "{}")))
        except Refusal as refusal:
            return error(400, str(refusal))
        except ValueError as failure:
            statuses = (code for word, code in _STATUSES.items() if word in str(failure))
            return error(next(statuses, 400), str(failure))
        time.sleep(fault[1] if fault else 0)
        return 200, {}, {"result": result, "status": "ok", "time": 0.0}

    def _check(self, name, body):
        text = json.dumps(body)
        for field in re.findall(r'"key": "(\w+)"', text):
            if field not in self.indexed[name]:
                raise Refusal(f"Index required but not found for {field}")
        upserts = [one["upsert"] for one in body.get("operations", ()) if "upsert" in one]
        used = {
            "max_query_limit": map(int, re.findall(r'"limit": (\d+)', text)),
            "search_max_hnsw_ef": map(int, re.findall(r'"hnsw_ef": (\d+)', text)),
            "search_max_batchsize": [len(body.get("searches", ()))],
            "upsert_max_batchsize": [len(upsert["points"]) for upsert in upserts],
        }
        for cap, most in self.caps.items():
            if max(used.get(cap, ()), default=0) > most:
                raise Refusal(f"Limit exceeded for {cap}")

    def _cluster(self):
        if not self.peers:
            return {"status": "disabled"}
        details = {"commit": 1, "num_pending_operations": 0}
        peers = {n: {"details": details if up else None} for n, up in enumerate(self.peers)}
        return {"status": "enabled", "raft_info": {"commit": 1}, "cluster": {"peers": peers}}

    def _apply(self, request, body):
        method, path = request.split()
        local, done = self.local, {"operation_id": 0, "status": "completed"}
        if path.startswith("/cluster"):
            return self._cluster()
        name, _, rest = path.removeprefix("/collections").lstrip("/").partition("/")
        match method, name, rest:
            case "GET", "", _:
                return local.get_collections()
            case "POST", "aliases", _:
                return local.update_collection_aliases(
                    models.ChangeAliasesOperation(**body).actions
                )
            case "GET", _, "":
                info = to_jsonable_python(local.get_collection(name))
                info["config"]["strict_mode_config"] = {"enabled": True} | self.caps
                return info
            case "PUT", _, "":
                asked, self.created[name] = models.CreateCollection(**body), body
                sparse = {"sparse_vectors_config": asked.sparse_vectors}
                return local.create_collection(
                    name, asked.vectors, metadata=asked.metadata, **sparse
                )
            case "PATCH", _, "":
                return True
            case "DELETE", _, "":
                return local.delete_collection(name)
            case "PUT", _, "index":
                self.indexed[name][body["field_name"]] = body["field_schema"]
                return done
            case "POST", _, "points/batch":
                local.get_collection(name)
                self._check(name, body)
                return local.batch_update_points(name, models.UpdateOperations(**body).operations)
            case "POST", _, "points/count":
                return local.count(name)
            case "POST", _, "points":
                return local.retrieve(name, body["ids"], True, body["with_vector"])
            case "POST", _, "points/query/batch":
                local.get_collection(name)
                self._check(name, body)
                return local.query_batch_points(name, models.QueryRequestBatch(**body).searches)
        raise Refusal(f"the stand-in does not know {request}")
