{{- if and .Values.enabled (not .Values.priorityClassName) }}
# Without a class of its own, a pod would get the cluster's default, and evict whatever ranks below that.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ print "kube-nodename." .Release.Namespace "." .Release.Name | quote }}
value: 0
preemptionPolicy: Never
description: The pods of kube-nodename evict no other pod.
{{- end }}
