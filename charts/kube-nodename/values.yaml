# The chart in the registry has the release's image here, by digest. If it is empty, the pods use the image of the
# release's archive, which you must then have imported on each node.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# observe   changes no file on the host, and reports what protect would do
# protect   puts the binary on the host, saves the name and installs the drop-in
# remove    takes the drop-in, the binary, the options and the report away again
mode: observe

# The keys of /etc/kube-nodename.toml, such as {node-ip: ipv4}. A node's own setting wins.
options: {}

# How many running nodes an update changes at once. It halts when that many have failed.
maxUnavailable: 1

# Limits the chart to some of the Linux nodes.
nodeSelector: {}
# If empty: any Linux node that is a real machine.
affinity: {}
tolerations:
  - operator: Exists
# If empty: a class of the chart's own, whose pods evict no other.
priorityClassName: ""
podLabels: {}
podAnnotations: {}
extraEnv: []

# A memory limit would also bind a credential plugin that the pod runs for kubelet's kubeconfig.
resources:
  requests: {cpu: 1m, memory: 20Mi}

# Adds alerts.yaml as a PrometheusRule. kube-prometheus-stack selects it only with labels: {release: ITS-RELEASE}.
alerts:
  enabled: false
  labels: {}

# For use as a subchart.
enabled: true
