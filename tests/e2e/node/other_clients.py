"""Prints the instance ID and the hostname that a client which we did not write reads from this cloud's fake."""

import json
import sys
from collections.abc import Callable

import requests
from cloudinit import sources, url_helper
from cloudinit.sources import DataSourceAzure, DataSourceExoscale, DataSourceGCE, DataSourceOpenStack, DataSourceOracle
from cloudinit.sources.DataSourceAliYun import DataSourceAliYun
from cloudinit.sources.DataSourceDigitalOcean import BUILTIN_DS_CONFIG as DIGITALOCEAN
from cloudinit.sources.DataSourceEc2 import API_TOKEN_ROUTE, AWS_TOKEN_PUT_HEADER, AWS_TOKEN_REQ_HEADER
from cloudinit.sources.DataSourceHetzner import BUILTIN_DS_CONFIG as HETZNER
from cloudinit.sources.DataSourceScaleway import BUILTIN_DS_CONFIG as SCALEWAY
from cloudinit.sources.DataSourceUpCloud import BUILTIN_DS_CONFIG as UPCLOUD
from cloudinit.sources.DataSourceVultr import BUILTIN_DS_CONFIG as VULTR
from cloudinit.sources.helpers import digitalocean, ec2, hetzner, upcloud, vultr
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


def alibaba() -> Answer:
    """This cloud-init has the address and the crawler, but does not ask for a token yet."""
    address = DataSourceAliYun.metadata_urls[0]
    lifetime = {"X-aliyun-ecs-metadata-token-ttl-seconds": "60"}
    token = requests.put(f"{address}/latest/api/token", headers=lifetime, timeout=5).text
    data = ec2.get_instance_metadata("latest", address, headers_cb=lambda _: {"X-aliyun-ecs-metadata-token": token})
    return data["instance-id"], data["hostname"]


def scaleway() -> Answer:
    """The datasource's own reader goes on to fetch user data, so only its first request is made."""
    data = json.loads(url_helper.readurl(SCALEWAY["metadata_url"]).contents)
    return data["id"], data["hostname"]


def vultr_server() -> Answer:
    data = json.loads(vultr.read_metadata(VULTR["url"], 5, 0, 1, "lab"))
    return data["instance-v2-id"], data["hostname"]


def exoscale() -> Answer:
    data = DataSourceExoscale.read_metadata(url_retries=0)["meta-data"]
    return data["instance-id"], data["local-hostname"]


def upcloud_server() -> Answer:
    data = upcloud.read_metadata(UPCLOUD["metadata_url"], retries=0)
    return data["instance_id"], data["hostname"]


CLIENTS: dict[str, Callable[[], Answer]] = {
    "aws": aws,
    "openstack": openstack,
    "gce": gce,
    "azure": azure,
    "hetzner": hetzner_cloud,
    "digitalocean": droplet,
    "oci": oci,
    "linode": linode,
    "alibaba": alibaba,
    "scaleway": scaleway,
    "vultr": vultr_server,
    "exoscale": exoscale,
    "upcloud": upcloud_server,
}
print(*CLIENTS[sys.argv[1]]())
