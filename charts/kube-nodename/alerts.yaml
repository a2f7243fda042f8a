# Prometheus alerts. Each has two halves, and either is enough: the metrics file that kube-nodename-check.timer writes for
# the node exporter, and what kube-state-metrics shows of the chart's pods and of the condition on the Node.
groups:
  - name: kube-nodename
    rules:
      - alert: KubeNodenameNotSound
        expr: |
          max by (node) (kube_node_status_condition{condition="NodeIdentityProblem", status="true"} == 1)
          or max by (node) (
            label_replace(kube_nodename_info and ignoring (name, cloud, installer, version) kube_nodename_sound == 0,
              "node", "$1", "name", "(.+)")
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The node {{ $labels.node }} fails its check. Run: kubectl nodename {{ $labels.node }}"
      - alert: KubeNodenameUnprotected
        expr: |
          max by (node) (
            kube_pod_info and on (namespace, pod) kube_pod_container_status_ready{container="kube-nodename-protect"} == 0
            unless on (node) kube_node_status_condition{condition="Ready", status="unknown"} == 1
          )
          or max by (node) (
            label_replace(kube_nodename_info and ignoring (name, cloud, installer, version) kube_nodename_protected == 0,
              "node", "$1", "name", "(.+)")
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The node {{ $labels.node }} may change its name at kubelet's next start. Run: kubectl nodename {{ $labels.node }}"
      # A kubelet that is dead or locked out cannot publish, so its own report cannot say so.
      - alert: KubeNodenameKubeletSilent
        expr: |
          max by (node) (kube_node_status_condition{condition="Ready", status="unknown"} == 1)
          and on (node) (
            kube_pod_info and on (namespace, pod) kube_pod_container_status_ready{container=~"kube-nodename-(observe|protect)"}
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The kubelet of {{ $labels.node }} is dead or locked out. On its console, run: kube-nodename check"
      # A pod is Ready only while it can publish. KubeNodenameUnprotected covers one that protects.
      - alert: KubeNodenameStoppedReporting
        expr: |
          max by (node) (
            kube_pod_info and on (namespace, pod) kube_pod_container_status_ready{container="kube-nodename-observe"} == 0
            unless on (node) kube_node_status_condition{condition="Ready", status="unknown"} == 1
          )
          or max by (node) (
            label_replace(
              kube_nodename_info
              and ignoring (name, cloud, installer, version) time() - kube_nodename_check_timestamp_seconds >= 3600,
              "node", "$1", "name", "(.+)"
            )
          )
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The node {{ $labels.node }} has stopped reporting. Look at its kube-nodename pod or timer."
