# Protects each node over SSH: ansible-playbook -i INVENTORY ansible/protect.yaml -e binary=PATH
- name: Protect the nodes' names
  hosts: all
  become: true
  gather_facts: false
  serial: 10%
  any_errors_fatal: true
  vars:
    installed: /usr/local/bin/kube-nodename
    # Further arguments of apply, such as [--node-ip, ipv4].
    options: []
  tasks:
    - name: Copy the binary, which alone changes nothing
      ansible.builtin.copy:
        src: "{{ binary }}"
        dest: "{{ installed }}"
        mode: "0755"

    - name: Save the name and install the drop-in
      ansible.builtin.command:
        argv: "{{ [installed, 'apply', '--output', 'json'] + options }}"
      register: applied
      changed_when: applied.rc == 0 and (applied.stdout | from_json).changed

    - name: Check the node
      ansible.builtin.command:
        argv: "{{ [installed, 'check'] + options }}"
      changed_when: false
