//! The stable code of each finding and failure, with its consequence and usual remedy.

macro_rules! codes {
    ($($variant:ident $code:literal $consequence:literal $remedy:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($variant),* }

        /// In the order of the variants.
        const TEXTS: &[[&str; 3]] = &[$([$code, $consequence, $remedy]),*];
    };
}

impl Code {
    pub fn as_str(self) -> &'static str {
        TEXTS[self as usize][0]
    }

    pub fn consequence(self) -> &'static str {
        TEXTS[self as usize][1]
    }

    pub fn remedy(self) -> &'static str {
        TEXTS[self as usize][2]
    }
}

impl serde::Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

codes! {
    // Our own input and files
    ConfigInvalid "config-invalid"
        "Only a node that already works can start."
        "correct or remove the setting; `kube-nodename --help` lists the values"
    InputInvalid "input-invalid"
        "Nothing was done."
        "see `kube-nodename --help`"
    RecordDamaged "record-damaged"
        "A clone of this machine would go unnoticed."
        "delete /etc/kubernetes/node.json and run `kube-nodename apply`; the saved name stays"
    SavedNameInvalid "saved-name-invalid"
        "Kubelet cannot start under it."
        "put the node's name alone in /etc/kubernetes/node, or run `kube-nodename reset`"
    SavedNameDiffers "saved-name-differs"
        "Programs that read the saved name have had the wrong one."
        "`kube-nodename apply` saves the right one; then restart those programs"
    NotSaved "not-saved"
        "The name depends on its source until it is saved."
        "run `kube-nodename apply`"
    WriteFailed "write-failed"
        "The saved files are out of date."
        "run as root, and see that the file system is writable and has space"
    ReloadFailed "reload-failed"
        "Systemd does not know of the change yet."
        "run `systemctl daemon-reload`"
    Incomplete "incomplete"
        "Root may get another answer."
        "run as root"
    NotRecorded "not-recorded"
        "The replay cannot answer for these options."
        "run `kube-nodename explain --output json` on the node with these options"

    // Choosing
    SourceUnanswered "source-unanswered"
        "No name is chosen, since another source could give another name."
        "see that the network is up and the endpoint is right, then retry or raise --timeout"
    SourceFailed "source-failed"
        "No name is chosen, since another source could give another name."
        "repair that source, or name the node with --name or with --cloud none"
    NameInvalid "name-invalid"
        "Kubelet cannot register under it."
        "correct the value, or choose another source with --from"
    NamePlaceholder "name-placeholder"
        "Other machines may register under the same name."
        "rename the node; `kube-nodename reset` lists the steps"
    NameUnconfirmed "name-unconfirmed"
        "With a VPC DNS attribute off, EC2's own name may differ."
        "allow ec2:DescribeInstances, or accept derived names with --ec2-api off"
    NameLong "name-long"
        "Selectors on kubernetes.io/hostname must use the short form."
        "nothing to do"
    NameNotUnique "name-not-unique"
        "Two machines with one name would fight over one Node."
        "keep the values unique, or add {instance-id} to --from"
    NameDrift "name-drift"
        "The node keeps its name; a new one here would get the other."
        "nothing, unless you want a rename: `kube-nodename reset` lists the steps"
    CredentialsDiffer "credentials-differ"
        "Under any other name kubelet is not allowed to modify its Node."
        "drop --name; for a rename, `kube-nodename reset` lists the steps"
    CredentialsDamaged "credentials-damaged"
        "The name that this node registered under may be unknown."
        "repair or remove that file, or give the node's name with `kube-nodename apply --name NAME`"
    OverrideDiffers "override-differs"
        "Without this tool, kubelet would change its name."
        "remove that flag from kubelet's unit or environment files"
    KubeadmNodeName "kubeadm-node-name"
        "Left to itself kubeadm takes the hostname, and init or join fails."
        "pass --node-name to kubeadm"

    // Clones
    Clone "clone"
        "The inherited name, provider ID and addresses are dropped."
        "run `kube-nodename reset` before making an image"
    CloneCredentials "clone-credentials"
        "Two machines would share one identity."
        "remove the credentials and join again"
    CloneSameName "clone-same-name"
        "If the original is a node too, they would fight over one Node."
        "give this machine its own hostname or tag before it joins"
    NodeMoved "node-moved"
        "The Node still has the old provider ID, which cannot change."
        "stop the old machine, run `kubectl delete node NAME`, and restart kubelet"
    CloudUnreachable "cloud-unreachable"
        "The name is kept, but nothing was compared with the cloud."
        "see that the metadata service and the EC2 API can be reached"

    // The cloud controller and addresses
    DefaultNameNotFound "default-name-not-found"
        "It would log `instance not found`."
        "start kubelet through the drop-in that `kube-nodename apply` installs"
    ControllerCannotFind "controller-cannot-find"
        "It logs `instance not found`, and leaves the Node uninitialised or deletes it."
        "use --provider-id auto, or the cloud's own name"
    RouteMisread "route-misread"
        "The AWS route controller takes it for an instance ID and makes no route."
        "choose a name that does not start with i-"
    ProviderIdForeign "provider-id-foreign"
        "The controller deletes a Node whose provider ID matches no instance."
        "remove the fixed provider ID, and use --provider-id auto"
    OperatorValueStands "operator-value-stands"
        "The option given to kube-nodename has no effect."
        "remove one of the two"
    NodeIpMissing "node-ip-missing"
        "With an IP that is on no interface, the Node gets no address at all."
        "bring the address up, or change --node-ip"
    NodeIpUnset "node-ip-unset"
        "Until then, logs and exec fail with `no preferred addresses found`."
        "use --node-ip ipv4, ipv6 or dual"
    NodeIpv6 "node-ipv6"
        "The controller does not initialise a node whose IP it does not know."
        "add ipv6 to NodeIPFamilies in its cloud config"

    // DHCP and DNS
    DhcpDomain "dhcp-domain"
        "A name taken from the hostname changes with the DHCP options."
        "nothing to do: the saved name does not follow DHCP"
    DhcpHostname "dhcp-hostname"
        "A name taken from the hostname changes with the DHCP options."
        "nothing to do: the saved name does not follow DHCP"
    DomainsFused "domains-fused"
        "That hostname exists in neither domain."
        "give DHCP option 15 one domain"
    LeaseUnusable "lease-unusable"
        "The explanation may miss a domain."
        "renew the lease, or remove the file if it is stale"
    DnsUnresolved "dns-unresolved"
        "Whatever dials this node by name fails."
        "add a record, or prefer InternalIP in --kubelet-preferred-address-types"
    DnsElsewhere "dns-elsewhere"
        "Whatever dials this node by name may reach another machine."
        "correct the record, or prefer InternalIP in --kubelet-preferred-address-types"
    DnsUnanswered "dns-unanswered"
        "Whether the name resolves is unknown."
        "see resolv.conf, or give --dns-server"

    // Kubelet
    KubeletFileIgnored "kubelet-file-ignored"
        "Kubelet does not get what it says."
        "correct the file, and save it as UTF-8 with no byte-order mark"
    InTreeProvider "in-tree-provider"
        "Kubelet ignores --hostname-override until it uses an external controller."
        "nothing to do: the name is delivered once --cloud-provider=external is set"
    UnitMissing "unit-missing"
        "The drop-in has no effect until there is one."
        "install kubelet, or start it with the output of `kube-nodename print kubelet-args`"
    DropInMissing "drop-in-missing"
        "At its next start kubelet gets no name from us, or does not start."
        "run `kube-nodename apply`"
    DropInOverridden "drop-in-overridden"
        "Kubelet does not get the name."
        "see `systemctl cat kubelet`, and let 90-kube-nodename.conf have the last word"
    DropInUnused "drop-in-unused"
        "Kubelet does not get the name."
        "end ExecStart with $KUBELET_EXTRA_ARGS"
    KubeletNotRunning "kubelet-not-running"
        "Its flags were not compared."
        "see `journalctl -u kubelet`"
    RunningNameDiffers "running-name-differs"
        "Kubelet is locked out now, or changes its name at the next start."
        "run `kube-nodename apply`, then `systemctl restart kubelet`"
    RestartPending "restart-pending"
        "The Node may lack its provider ID or address."
        "run `systemctl restart kubelet`"

    // The Node object
    NodeNameDiffers "node-name-differs"
        "That object is not this machine's Node."
        "pass `kubectl get node \"$(kube-nodename print name)\" -o json`"
    NodeProviderIdMissing "node-provider-id-missing"
        "The controller can find this node by its name only."
        "set spec.providerID with `kubectl patch node`: kubelet sends it only when it creates the Node"
    NodeProviderIdWrong "node-provider-id-wrong"
        "The controller deletes the Node once that instance is gone."
        "it cannot change: drain and delete the Node, then restart kubelet"
    NodeNoAddresses "node-no-addresses"
        "Logs and exec fail with `no preferred addresses found`."
        "run `kube-nodename apply --node-ip ipv4` (or ipv6, dual), then restart kubelet"
    NodeUninitialized "node-uninitialized"
        "No ordinary pod is scheduled here."
        "read the cloud controller's own log: usual causes include a missing --cluster-cidr or a malformed cloud config"

    // Refusals
    ResetRefused "reset-refused"
        "Kubelet would be locked out under a new name."
        "remove the credentials first"
    UninstallRefused "uninstall-refused"
        "Kubelet would come back under another name."
        "give kubelet the flags yourself, or go on with --force"
}

#[cfg(test)]
#[test]
fn the_manual_lists_every_code() {
    let manual = include_str!("../../docs/findings.md");
    let missing: Vec<_> =
        TEXTS.iter().map(|[code, ..]| code).filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    assert!(missing.is_empty(), "docs/findings.md lacks {missing:?}");
}
