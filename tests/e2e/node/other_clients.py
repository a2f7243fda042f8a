"""Prints the instance ID and the hostname that a client which we did not write reads from this cloud's fake."""

import sys
from collections.abc import Callable

import requests
from cloudinit import sources
from cloudinit.sources import DataSourceAzure, DataSourceGCE, DataSourceOpenStack, DataSourceOracle
from cloudinit.sources.DataSourceDigitalOcean import BUILTIN_DS_CONFIG as DIGITALOCEAN
from cloudinit.sources.DataSourceEc2 import API_TOKEN_ROUTE, AWS_TOKEN_PUT_HEADER, AWS_TOKEN_REQ_HEADER
from cloudinit.sources.DataSourceHetzner import BUILTIN_DS_CONFIG as HETZNER
from cloudinit.sources.helpers import digitalocean, ec2, hetzner
from linode_metadata import MetadataClient

ADDRESS = "http://169.254.169.254"
Answer = tuple[object, object]


def aws() -> Answer:
    token = requests.put(f"{ADDRESS}/{API_TOKEN_ROUTE}", headers={AWS_TOKEN_REQ_HEADER: "60"}, timeout=5).text
    data = ec2.get_instance_metadata(headers_cb=lambda _: {AWS_TOKEN_PUT_HEADER: token})
    return data["instance-id"], data["local-hostname"]


def openstack() -> Answer:
    data = DataSourceOpenStack.read_metadata_service(ADDRESS)["metadata"]
    return data["instance-id"], data["local-hostname"]


def gce() -> Answer:
    data = DataSourceGCE.read_md(url_params=sources.URLParams(5, 5, 0, 1), platform_check=False)["meta-data"]
    return data["instance-id"], data["local-hostname"]


def azure() -> Answer:
    data = DataSourceAzure.get_metadata_from_imds(0, api_version=DataSourceAzure.IMDS_VER_WANT)
    return data["compute"]["vmId"], DataSourceAzure._hostname_from_imds(data)


def hetzner_cloud() -> Answer:
    data = hetzner.read_metadata(HETZNER["metadata_url"], retries=0)
    return data["instance-id"], data["hostname"]


def droplet() -> Answer:
    data = digitalocean.read_metadata(DIGITALOCEAN["metadata_url"], retries=0)
    return data["droplet_id"], data["hostname"]


def oci() -> Answer:
    data = DataSourceOracle.read_opc_metadata(fetch_vnics_data=True).instance_data
    return data["id"], data["hostname"]


def linode() -> Answer:
    instance = MetadataClient().get_instance()
    return instance.id, instance.label


CLIENTS: dict[str, Callable[[], Answer]] = {
    "aws": aws,
    "openstack": openstack,
    "gce": gce,
    "azure": azure,
    "hetzner": hetzner_cloud,
    "digitalocean": droplet,
    "oci": oci,
    "linode": linode,
}
print(*CLIENTS[sys.argv[1]]())
