apiVersion: v2
name: kube-nodename
description: Reports on, protects and mends the name of every Kubernetes node
type: application
version: 0.3.0
appVersion: 0.3.0
