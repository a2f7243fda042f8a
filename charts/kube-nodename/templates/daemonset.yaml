apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  # `repair NODE` finds the image and the options by the first label.
  labels: &labels
    app.kubernetes.io/name: kube-nodename
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
spec:
  selector:
    matchLabels: *labels
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ .Values.maxUnavailable | toJson }}
  template:
    metadata:
      labels: *labels
    spec:
      # The pod writes to the cluster only with its node's own credentials.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A broken node may have no pod network, and EC2's metadata service does not answer behind one.
      hostNetwork: true
      hostPID: true
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: In, values: [linux]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      containers:
        # The alerts tell the mode by this name.
        - name: kube-nodename-{{ .Values.mode }}
          image: {{ .Values.image | quote }}
          args: [agent, run, {{ .Values.mode | quote }}, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- range $key, $value := .Values.options }}
            - name: KUBE_NODENAME_{{ $key | upper | replace "-" "_" }}
              {{- /* Kubelet would expand $(NAME). */}}
              value: {{ join "," $value | replace "$" "$$" | toJson }}
            {{- end }}
          securityContext:
            privileged: true
          readinessProbe:
            exec:
              command: [/kube-nodename, agent, ready]
            periodSeconds: 10
            timeoutSeconds: 5
          # It has no memory limit, which would also bind a credential plugin that it runs for kubelet's kubeconfig.
          resources:
            requests: {cpu: 1m, memory: 20Mi}
