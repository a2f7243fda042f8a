"""As much of the APIs of GCE, Azure and OpenStack as their controllers use, on 127.0.0.1:8080 and, with TLS, on 443.

The one server is that of the fixture in /var/lib/lab/cloud.json. Routes are kept in /var/lib/lab/routes.json.
"""

import json
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

LAB = Path("/var/lib/lab")
ORIGIN = "http://127.0.0.1:8080"
ADDRESS = "192.0.2.10"
# The reply to each path that ends so, in any case.
Replies = dict[str, object]


@dataclass
class Request:
    fixture: Any
    method: str
    path: str
    query: dict[str, str]
    body: Any


def routes(replacement: list[Any] | None = None) -> list[Any]:
    file = LAB / "routes.json"
    if replacement is not None:
        (LAB / "routes.new").write_text(json.dumps(replacement))
        (LAB / "routes.new").rename(file)
    return list(json.loads(file.read_text())) if file.exists() else []


def gce(request: Request) -> Replies:
    name = request.fixture["expected"]["name"]
    project = f"{ORIGIN}/compute/v1/projects/my-project"
    zone = f"{project}/zones/us-east1-b"
    operation = {"name": "lab", "status": "DONE", "selfLink": f"{project}/global/operations/lab"}
    if request.method == "POST" and request.path.endswith("/routes"):
        routes([*routes(), request.body])
    instance = {"id": "1", "name": name, "zone": zone, "machineType": "e2-small"}
    return {
        # The controller asks metadata about the instance that it runs on.
        "/default/token": {"token_type": "Bearer", "access_token": "lab", "expires_in": 3600},
        "/instance/hostname": "control-plane.c.my-project.internal",
        f"/us-east1-b/instances/{name}": instance | {"networkInterfaces": [{"networkIP": ADDRESS}]},
        "/global/routes": {"items": routes()} if request.method == "GET" else operation,
        "/operations/lab": operation,
        "/operations/lab/wait": operation,
    }


def azure(request: Request) -> Replies:
    compute = request.fixture["paths"]["/metadata/instance"]["compute"]
    machine = compute["resourceId"]
    in_set = "/virtualMachineScaleSets/" in machine
    card = f"{machine if in_set else machine.split('Compute')[0] + 'Network'}/networkInterfaces/lab"

    def resource(path: str, name: str, **properties: object) -> dict[str, object]:
        state = {"provisioningState": "Succeeded"}
        return {"id": path, "name": name, "location": "eastus", "properties": state | properties}

    vm = resource(
        machine,
        compute["name"],
        osProfile=compute["osProfile"],
        networkProfile={"networkInterfaces": [{"id": card}]},
        instanceView={"statuses": [{"code": "PowerState/running"}]},
    ) | {"instanceId": machine.split("/")[-1]}
    address = resource("", "lab", primary=True, privateIPAddress=ADDRESS, privateIPAddressVersion="IPv4")
    profile = {"osProfile": {"computerNamePrefix": "Pool"}}
    scale_set = resource(machine.rsplit("/", 2)[0], "Pool", virtualMachineProfile=profile)
    if request.method == "PUT":
        routes(request.body["properties"].get("routes", []))
    return {
        machine: vm,
        card: resource(card, "lab", ipConfigurations=[address]),
        "/Microsoft.Compute/virtualMachines": {"value": [] if in_set else [vm]},
        "/Pool/virtualMachines": {"value": [vm]},
        "/virtualMachineScaleSets": {"value": [scale_set] if in_set else []},
        "/routeTables/lab": resource(request.path, "lab", routes=routes()),
    }


def openstack(request: Request) -> Replies:
    expected = request.fixture["expected"]
    addresses = {"lab": [{"addr": ADDRESS, "OS-EXT-IPS:type": "fixed"}]}
    server = {"id": expected["id"], "name": expected["name"], "status": "ACTIVE", "addresses": addresses}
    server["flavor"] = {"original_name": "small"}
    endpoint = {"interface": "public", "region": "lab", "url": f"{ORIGIN}/lab-cloud/"}
    catalog = [{"type": service, "endpoints": [endpoint]} for service in ("compute", "network")]
    port = {"id": "lab", "port_id": "lab", "fixed_ips": [{"ip_address": ADDRESS}]}
    if request.method == "PUT" and "router" in request.body:
        routes(request.body["router"]["routes"])
    return {
        "/auth/tokens": {"token": {"catalog": catalog, "expires_at": "2099-01-01T00:00:00Z"}},
        "/servers/detail": {"servers": [server] if re.search(request.query.get("name", ""), expected["name"]) else []},
        f"/servers/{expected['id']}": {"server": server},
        "/os-interface": {"interfaceAttachments": [port]},
        "/extensions": {"extensions": [{"alias": "extraroute"}]},
        "/routers/lab": {"router": {"id": "lab", "routes": routes()}},
        "/ports/lab": {"port": port},
        "/ports": {"ports": [port | {"status": "ACTIVE"}]},
        "/lab-cloud": {"versions": [{"id": "v2.0", "status": "CURRENT"}]},
    }


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        fixture = json.loads((LAB / "cloud.json").read_text())
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = Request(fixture, self.command, url.path.rstrip("/"), dict(parse_qsl(url.query)), body)
        replies = {"gce": gce, "azure": azure, "openstack": openstack}[fixture["cloud"]](request)
        found = [reply for ending, reply in replies.items() if request.path.lower().endswith(ending.lower())]
        reply = found[0] if found else {"error": {"code": 404 if fixture["cloud"] == "gce" else "ResourceNotFound"}}
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(404 if not found else 201 if request.path.endswith("/auth/tokens") else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Metadata-Flavor", "Google")
        self.send_header("X-Subject-Token", "lab")
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = answer


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(LAB / "api.crt", LAB / "api.key")
with_tls = ThreadingHTTPServer(("127.0.0.1", 443), Handler)
with_tls.socket = tls.wrap_socket(with_tls.socket, server_side=True)
threading.Thread(target=with_tls.serve_forever, daemon=True).start()
ThreadingHTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
