# promtool test rules tests/alerts.yaml
rule_files: [../charts/kube-nodename/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: with the timer's metrics file
    interval: 5m
    input_series:
      - {series: 'kube_nodename_info{instance="1", name="good", cloud="aws"}', values: 1x60}
      - {series: 'kube_nodename_sound{instance="1"}', values: 1x60}
      - {series: 'kube_nodename_protected{instance="1"}', values: 1x60}
      - {series: 'kube_nodename_check_timestamp_seconds{instance="1"}', values: 0+300x60}
      - {series: 'kube_nodename_info{instance="2", name="bad"}', values: 1x60}
      - {series: 'kube_nodename_sound{instance="2"}', values: 0x60}
      - {series: 'kube_nodename_protected{instance="2"}', values: 0x60}
      - {series: 'kube_nodename_check_timestamp_seconds{instance="2"}', values: 0+300x60}
      # Its binary is gone, so its last file stays as it is.
      - {series: 'kube_nodename_info{instance="3", name="silent"}', values: 1x60}
      - {series: 'kube_nodename_sound{instance="3"}', values: 1x60}
      - {series: 'kube_nodename_protected{instance="3"}', values: 1x60}
      - {series: 'kube_nodename_check_timestamp_seconds{instance="3"}', values: 0x60}
    promql_expr_test: &expected
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples:
          - {labels: '{alertname="KubeNodenameNotSound", node="bad"}', value: 1}
          - {labels: '{alertname="KubeNodenameUnprotected", node="bad"}', value: 1}
          - {labels: '{alertname="KubeNodenameStoppedReporting", node="silent"}', value: 1}
  - name: with the chart and kube-state-metrics
    interval: 5m
    input_series:
      - {series: 'kube_node_status_condition{node="good", condition="NodeIdentityProblem", status="true"}', values: 0x60}
      - {series: 'kube_pod_info{namespace="n", pod="a", node="good"}', values: 1x60}
      - {series: 'kube_pod_container_status_ready{namespace="n", pod="a", container="kube-nodename-protect"}', values: 1x60}
      - {series: 'kube_node_status_condition{node="bad", condition="NodeIdentityProblem", status="true"}', values: 1x60}
      - {series: 'kube_pod_info{namespace="n", pod="b", node="bad"}', values: 1x60}
      - {series: 'kube_pod_container_status_ready{namespace="n", pod="b", container="kube-nodename-protect"}', values: 0x60}
      - {series: 'kube_pod_info{namespace="n", pod="c", node="silent"}', values: 1x60}
      - {series: 'kube_pod_container_status_ready{namespace="n", pod="c", container="kube-nodename-observe"}', values: 0x60}
    promql_expr_test: *expected
  - name: a kubelet that is dead or locked out raises one alert, and only where the chart runs
    interval: 5m
    input_series:
      - {series: 'kube_node_status_condition{node="dead", condition="Ready", status="unknown"}', values: 1x60}
      - {series: 'kube_pod_info{namespace="n", pod="a", node="dead"}', values: 1x60}
      - {series: 'kube_pod_container_status_ready{namespace="n", pod="a", container="kube-nodename-protect"}', values: 0x60}
      - {series: 'kube_node_status_condition{node="never-had-us", condition="Ready", status="unknown"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples:
          - {labels: '{alertname="KubeNodenameKubeletSilent", node="dead"}', value: 1}
  - name: installing, upgrading and deleting the chart on a healthy node that also reboots fire nothing
    interval: 5m
    input_series:
      - {series: 'kube_node_status_condition{node="a", condition="Ready", status="unknown"}', values: 0x5 1 1 0x52}
      - {series: 'kube_node_status_condition{node="a", condition="NodeIdentityProblem", status="true"}', values: 0x60}
      - {series: 'kube_pod_info{namespace="n", pod="a", node="a"}', values: 1x10 stale}
      - {series: 'kube_pod_container_status_ready{namespace="n", pod="a", container="kube-nodename-observe"}', values: 0 1x9 stale}
      - {series: 'kube_pod_info{namespace="n", pod="b", node="a"}', values: _x10 1x10 stale}
      - {series: 'kube_pod_container_status_ready{namespace="n", pod="b", container="kube-nodename-protect"}', values: _x10 0 1x9 stale}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[5h])
        eval_time: 5h
        exp_samples: []
