apiVersion: v2
name: kube-nodename
description: Reports on, protects and repairs the name of every Kubernetes node
type: application
version: 0.5.0
appVersion: 0.5.0
