"""As much of wandb's server as its client needs, on loopback."""

import gzip
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PROJECT = {"name": "morphoscale", "entity": {"name": "team"}}


class WandbServer(ThreadingHTTPServer):
    request_queue_size = 128  # uploads come all at once

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.deleted, self.views, self.refused = {}, set(), [], set()

    def delete(self, name):
        self.deleted.add(name)
        del self.runs[name]

    def named(self, prefix):
        return {key: run for key, run in self.runs.items() if run["displayName"].startswith(prefix)}

    def answer(self, operation, asked):
        """The status and body for a GraphQL request."""
        name = asked.get("name")
        run = self.runs.get(name)
        if operation in self.refused:
            return 403, {"errors": [{"message": "permission denied"}]}
        match operation:
            case "UpsertBucket" if name in self.deleted:
                return 410, {"errors": [{"message": f"run {name} was created and deleted"}]}
            case "UpsertBucket":
                run = self.runs.setdefault(name or asked["id"], {"history": [], "files": []})
                run |= {key: value for key, value in asked.items() if value}
                bucket = {"id": run["name"], "name": run["name"], "project": _PROJECT}
                data = {"upsertBucket": {"bucket": bucket}}
            case "RunResumeStatus":
                data = {"model": _PROJECT | {"bucket": run and _resume_status(run)}}
            case "Run":
                data = {"project": {"run": run and {"name": name, "state": "finished"}}}
            case "CreateRunFiles":
                self.runs[asked["run"]]["files"] += asked["files"]
                files = [{"name": file, "uploadUrl": self.address} for file in asked["files"]]
                data = {"createRunFiles": {"runID": "", "uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {}}
                data = {"createArtifact": {"artifact": artifact}}
            case "UpsertView2":
                self.views.append(json.loads(asked["spec"]))
                data = {"upsertView": {"view": {"id": "1", "name": name}}}
            case _:
                data = {"viewer": {"id": "1", "entity": "team"}, "project": None}
        return 200, {"data": data}

    def stream(self, name, message):
        """Lines replace whatever lies at their offset."""
        run = self.runs[name]
        if lines := message.get("files", {}).get("wandb-history.jsonl"):
            start, rows = lines["offset"], list(map(json.loads, lines["content"]))
            run["history"][start : start + len(rows)] = rows
        if "exitcode" in message:
            run["exitcode"] = message["exitcode"]
        return 200, {}


def _resume_status(run):
    return {
        "id": run["name"],
        "name": run["name"],
        "historyLineCount": len(run["history"]),
        "historyTail": json.dumps([json.dumps(row) for row in run["history"][-1:]]),
        "eventsLineCount": 0,
        "logLineCount": 0,
        "eventsTail": "[]",
        "summaryMetrics": "{}",
        "config": "{}",
        "wandbConfig": '{"t": 1}',
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self._content()
        if self.path.endswith("/file_stream"):
            self._reply(*self.server.stream(self.path.split("/")[-2], json.loads(content)))
        elif self.path == "/graphql":
            request = json.loads(content)
            operation = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
            self._reply(*self.server.answer(operation, request.get("variables") or {}))
        else:
            self._reply(404, {})

    def do_PUT(self):
        self._content()
        self._reply(200, {})

    def _content(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(content) if self.headers["Content-Encoding"] == "gzip" else content

    def _reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
