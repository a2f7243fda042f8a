# The image that packaging/release builds, in a registry that your nodes reach. It has no default.
image: ""
imagePullSecrets: []

# observe   changes no file on the host, and reports what protect would do
# protect   puts the binary on the host, saves the name and installs the drop-in
# remove    takes the drop-in, the binary and the report away again
mode: observe

# The keys of /etc/kube-nodename.toml, such as {node-ip: ipv4}.
options: {}

# Limits the chart to some of the Linux nodes.
nodeSelector: {}

# How many nodes an update changes at once. It halts when that many have failed.
maxUnavailable: 1

# Adds alerts.yaml as a PrometheusRule, which needs the Prometheus operator.
alerts:
  enabled: false
  labels: {}
