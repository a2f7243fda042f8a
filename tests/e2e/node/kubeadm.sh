# shellcheck shell=bash disable=SC2034 # the scenarios use these
# What a real `kubeadm join` needs of the cluster.

TOKEN=abcdef.0123456789abcdef
JOIN=(kubeadm join 192.0.2.10:6443 --token "$TOKEN" --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors=all)

# No node name is in it.
cluster_config() {
    cat <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.10}
bootstrapTokens: [{token: $TOKEN}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short | cut -d- -f1)
encryptionAlgorithm: ECDSA-P256
---
$(sed 's/enforceNodeAllocatable: .*/enforceNodeAllocatable: [none]/' /lab/fixtures/kubelet-config.yaml)
EOF
}

quietly() { "$@" >/var/lib/lab/command.log 2>&1 || fail "$*: $(tail -n 20 /var/lib/lab/command.log)"; }
init_phase() { quietly kubeadm init phase "$@" --config /var/lib/lab/cluster.yaml; }
certified_as() { openssl x509 -noout -subject -in /var/lib/kubelet/pki/kubelet-client-current.pem | sed 's/.*system:node://'; }

allow_joins() {
    cluster_config >/var/lib/lab/cluster.yaml
    init_phase upload-config kubeadm --kubeconfig "$KUBECONFIG"
    # Before 1.34 this phase goes on to annotate a Node, and there is none yet.
    timeout 5 kubeadm init phase upload-config kubelet --config /var/lib/lab/cluster.yaml --kubeconfig "$KUBECONFIG" &>/dev/null || true
    init_phase bootstrap-token --kubeconfig "$KUBECONFIG"
}
