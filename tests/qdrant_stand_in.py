"""Qdrant's REST API on loopback, answered by the client's local mode, with faults to order.

Like Qdrant Cloud it refuses a filter on a field that has no payload index, and like any Qdrant
a request over the size limit.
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


class Refusal(Exception):
    pass


class StandIn:
    def __init__(self):
        self.api_key, self.limit, self.down = None, 32 << 20, False
        self.faults = []
        """(pattern of "METHOD path", a status or seconds to stall after the work[, headers])."""
        self.requests = []
        self._lock = threading.Lock()
        self.wipe()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def wipe(self):
        self.local, self.indexed, self.created = QdrantClient(":memory:"), defaultdict(dict), {}

    def names(self):
        return sorted(collection.name for collection in self.local.get_collections().collections)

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
            return error(404 if "not found" in str(failure) else 400, str(failure))
        time.sleep(fault[1] if fault else 0)
        return 200, {}, {"result": result, "status": "ok", "time": 0.0}

    def _apply(self, request, body):
        method, path = request.split()
        local, done = self.local, {"operation_id": 0, "status": "completed"}
        name, _, rest = path.removeprefix("/collections").lstrip("/").partition("/")
        match method, name, rest:
            case "GET", "", _:
                return local.get_collections()
            case "POST", "aliases", _:
                return local.update_collection_aliases(
                    models.ChangeAliasesOperation(**body).actions
                )
            case "GET", _, "exists":
                return {"exists": local.collection_exists(name)}
            case "GET", _, "":
                return local.get_collection(name)
            case "PUT", _, "":
                asked, self.created[name] = models.CreateCollection(**body), body
                sparse = {"sparse_vectors_config": asked.sparse_vectors}
                return local.create_collection(
                    name, asked.vectors, metadata=asked.metadata, **sparse
                )
            case "PATCH", _, "":
                return local.update_collection(name, metadata=body["metadata"])
            case "DELETE", _, "":
                return local.delete_collection(name)
            case "PUT", _, "index":
                self.indexed[name][body["field_name"]] = body["field_schema"]
                return done
            case "PUT", _, "points":
                return local.upsert(name, models.PointsList(**body).points)
            case "POST", _, "points/delete":
                return local.delete(name, models.PointIdsList(**body))
            case "POST", _, "points/count":
                return local.count(name)
            case "POST", _, "points":
                return local.retrieve(name, body["ids"], True, body["with_vector"])
            case "POST", _, "points/query/batch":
                local.get_collection(name)
                for field in re.findall(r'"key": "(\w+)"', json.dumps(body)):
                    if field not in self.indexed[name]:
                        raise Refusal(f"Index required but not found for {field}")
                return local.query_batch_points(name, models.QueryRequestBatch(**body).searches)
        raise Refusal(f"the stand-in does not know {request}")
