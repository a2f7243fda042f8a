{{- if .Values.enabled }}
{{- $labels := dict "app.kubernetes.io/name" "kube-nodename" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  # `repair NODE` finds the image and the options by the name label.
  labels: {{ toJson $labels }}
  # `audit` spells the upgrade command from these.
  {{- with .Chart.Annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  updateStrategy:
    rollingUpdate:
      # Kubernetes counts every dead Node against maxUnavailable, and none against maxSurge.
      maxUnavailable: 0
      maxSurge: {{ .Values.maxUnavailable | toJson }}
  template:
    metadata:
      labels: {{ merge (dict) $labels (.Values.podLabels | default dict) | toJson }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      # The pod writes to the cluster only with its node's own credentials.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A broken node may have no pod network, and EC2's metadata service does not answer behind one.
      hostNetwork: true
      hostPID: true
      priorityClassName: {{ .Values.priorityClassName | default (print "kube-nodename." .Release.Namespace "." .Release.Name) | quote }}
      tolerations: {{ .Values.tolerations | toJson }}
      nodeSelector: {{ .Values.nodeSelector | toJson }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: In, values: [linux]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
      {{- end }}
      imagePullSecrets: {{ .Values.imagePullSecrets | toJson }}
      containers:
        # The alerts tell the mode by this name.
        - name: kube-nodename-{{ .Values.mode }}
          image: {{ .Values.image | default (print "localhost/kube-nodename:" .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy | default "IfNotPresent" }}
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
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          securityContext:
            privileged: true
          readinessProbe:
            exec:
              command: [/kube-nodename, agent, ready]
            periodSeconds: 10
            timeoutSeconds: 15
          resources: {{ .Values.resources | toJson }}
{{- end }}
