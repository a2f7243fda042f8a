"""Any cloud's metadata at its real address, from the fixture that /var/lib/lab/cloud.json holds."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

TOKEN = "lab-metadata-token"


def fixture() -> Any:
    return json.loads(Path("/var/lib/lab/cloud.json").read_text())


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, body: object = "") -> None:
        is_text = isinstance(body, str)
        data = (str(body) if is_text else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_PUT(self) -> None:
        token = fixture().get("token")
        if token and self.path == token["path"] and token["lifetime"] in self.headers:
            self.reply(200, TOKEN)
        else:
            self.reply(400)

    def do_GET(self) -> None:
        cloud = fixture()
        headers = cloud.get("headers", {})
        if "token" in cloud:
            headers[cloud["token"]["header"]] = TOKEN
        found = [
            path
            for path in (self.path, self.path.split("?")[0].rstrip("/"), self.path.split("?")[0])
            if path in cloud["paths"]
        ]
        if any(self.headers.get(name, "").lower() != value.lower() for name, value in headers.items()):
            self.reply(401)
        elif found:
            self.reply(200, cloud["paths"][found[0]])
        else:
            self.reply(404)


ThreadingHTTPServer(("", 80), Handler).serve_forever()
