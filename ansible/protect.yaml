# Protects each node over SSH: ansible-playbook -i INVENTORY ansible/protect.yaml -e binaries=FOLDER
# The folder has the release's kube-nodename-linux-amd64 and -arm64. For one file, give -e binary=PATH.
- name: Protect the nodes' names
  hosts: all
  become: true
  gather_facts: false
  serial: 10%
  any_errors_fatal: true
  vars:
    installed: /usr/local/bin/kube-nodename
    architectures: {x86_64: amd64, aarch64: arm64}
    # Further arguments of apply, such as [--node-ip, ipv4].
    options: []
  tasks:
    - name: Find the architecture
      ansible.builtin.command: uname -m
      register: machine
      changed_when: false
      check_mode: false

    # Kubelet's next start may run it, so it takes its place only once it has run here.
    - name: Copy the binary
      ansible.builtin.copy:
        src: "{{ binary | default(binaries | default('.') ~ '/kube-nodename-linux-' ~ architectures[machine.stdout]) }}"
        dest: "{{ installed }}"
        mode: "0755"
        validate: "%s --version"

    - name: Save the name and install the drop-in
      ansible.builtin.command:
        argv: "{{ [installed, 'apply', '--output', 'json'] + options }}"
      register: applied
      changed_when: applied.rc == 0 and (applied.stdout | from_json).changed

    - name: Check the node
      ansible.builtin.command:
        argv: "{{ [installed, 'check'] + options }}"
      changed_when: false
