"""IMDSv2 from the files in /var/lib/lab/meta-data, and the binary for user data to download."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKEN = "lab-metadata-token"
LIFETIME = "X-aws-ec2-metadata-token-ttl-seconds"


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header(LIFETIME, self.headers.get(LIFETIME, "0"))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self) -> None:
        self.reply(200, TOKEN.encode())

    def do_GET(self) -> None:
        path = Path("/var/lib/lab") / self.path.removeprefix("/latest/")
        if self.path == "/kube-nodename":
            self.reply(200, Path("/lab/kube-nodename").read_bytes())
        elif self.headers["X-aws-ec2-metadata-token"] != TOKEN:
            self.reply(401)
        elif path.is_dir():
            self.reply(200, "\n".join(child.name for child in path.iterdir()).encode())
        elif path.is_file():
            self.reply(200, path.read_bytes())
        else:
            self.reply(404)


ThreadingHTTPServer(("127.0.0.1", 8169), Handler).serve_forever()
