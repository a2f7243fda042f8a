name: A fault
description: It chose a wrong value, gave a wrong finding, or stopped a node.
body:
  - type: markdown
    attributes:
      value: Both reports hold names and addresses, so read them before you post them. For a vulnerability, see SECURITY.md.
  - type: textarea
    id: what
    attributes:
      label: What happened, and what did you expect?
    validations: {required: true}
  - type: textarea
    id: explain
    attributes:
      label: The output of `kube-nodename explain --output json`, as root on the node
      render: json
  - type: textarea
    id: check
    attributes:
      label: The output of `kube-nodename check --output json`, as root on the node
      render: json
