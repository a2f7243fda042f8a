//! Every finding and failure. Causes come before their symptoms, and reports keep this order.

use super::description::{Act::*, Description, Tag::*};
use crate::model::level::{
    Exit, Gravity,
    Gravity::{Blocking, Fatal, Note, Unsound, Warning},
};

const KEEP_THE_MEMBER: &str = "do not run `kubectl delete node`, which would take this server out of etcd; it works while it is Ready, so join a new server, and only then retire this one";

/// Also what a row has unless it says otherwise.
const UNKNOWN: Description<Code> = Description {
    code: Unknown,
    name: "",
    gravity: Warning,
    exit: Exit::Conflict,
    consequence: "",
    remedy: "",
    remedy_with_etcd: None,
    tags: &[],
    explains: &[],
};

macro_rules! registry {
    ($($variant:ident $name:literal { $($field:ident: $value:expr,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            /// One that only another release has.
            Unknown,
            $($variant,)*
        }
        use Code::*;

        /// In the order of the variants.
        pub const REGISTRY: &[Description<Code>] =
            &[UNKNOWN, $(Description { code: $variant, name: $name, $($field: $value,)* ..UNKNOWN },)*];
    };
}

registry! {
    // The chart
    HostUnfit "host-unfit" {
        consequence: "It can be observed, and not protected.",
        remedy: "name the node in this system's own configuration, and leave it out with the chart's `nodeSelector`",
        tags: &[FromChart],
        explains: &[NotSaved, UnitMissing, DropInMissing],
    }
    ProtectRefused "protect-refused" {
        consequence: "Nothing is changed there, and a rolling update in `protect` mode halts at this node.",
        remedy: "end that cause; `kube-nodename repair` on the node says more",
        tags: &[FromChart],
        explains: &[NotSaved, DropInMissing],
    }
    UninstallRefused "uninstall-refused" {
        gravity: Fatal,
        consequence: "Kubelet would come back as another Node, or at another address.",
        remedy: "give kubelet the flags yourself, or go on with --force",
        tags: &[FromChart],
    }
    ProtectPending "protect-pending" {
        consequence: "Until then, a new hostname or cloud provider can change the name at kubelet's next start.",
        remedy: "run `helm upgrade` on the chart with `--reuse-values --set mode=protect`",
        tags: &[FromChart],
        explains: &[NotSaved, DropInMissing, DropInNotLoaded, WouldBeRenamed],
    }
    NoPod "no-pod" {
        exit: Exit::Other,
        gravity: Fatal,
        consequence: "Its work on the node has not been done, or only in part.",
        remedy: "run `kube-nodename repair` as root on the node's console",
    }
    // Our own input and files
    ConfigInvalid "config-invalid" {
        exit: Exit::Usage,
        gravity: Blocking,
        consequence: "Only a node that already works can start.",
        remedy: "correct or remove the setting; `kube-nodename --help` lists the values",
    }
    InputInvalid "input-invalid" {
        exit: Exit::Usage,
        gravity: Fatal,
        consequence: "Nothing was done.",
        remedy: "see `kube-nodename --help`",
    }
    NotANode "not-a-node" {
        gravity: Fatal,
        consequence: "Nothing was done.",
        remedy: "run it on the node, or give the Node's name: `kubectl nodename repair NODE`",
    }
    RecordDamaged "record-damaged" {
        gravity: Blocking,
        consequence: "The node may lose its provider ID or address, and `apply` refuses to run.",
        remedy: "delete /etc/kubernetes/node.json and run `kube-nodename apply`; the saved name stays",
    }
    SavedNameInvalid "saved-name-invalid" {
        gravity: Blocking,
        consequence: "Kubelet cannot start under it.",
        remedy: "put the node's name alone in /etc/kubernetes/node, or run `kube-nodename reset`",
    }
    SavedNameDiffers "saved-name-differs" {
        gravity: Unsound,
        consequence: "Programs that read the saved name have had the wrong one.",
        remedy: "`kube-nodename apply` saves the right one; then restart those programs",
        tags: &[RepairedBy(Apply)],
    }
    NotSaved "not-saved" {
        consequence: "The name depends on its source until it is saved.",
        remedy: "run `kube-nodename apply`",
        tags: &[Unprotected],
    }
    WriteFailed "write-failed" {
        exit: Exit::Other,
        gravity: Blocking,
        consequence: "The saved files are out of date.",
        remedy: "run it as root, and see with `df` and `findmnt` that the file system has space and is writable",
    }
    BinaryMissing "binary-missing" {
        exit: Exit::Other,
        gravity: Fatal,
        consequence: "Kubelet gets nothing from us until it is there.",
        remedy: "install this program first: `install -D kube-nodename ROOT/usr/bin/kube-nodename`",
    }
    HostnameNotSet "hostname-not-set" {
        gravity: Blocking,
        consequence: "The OS hostname is not the node name.",
        remedy: "choose a name of at most 64 characters, or drop --set-hostname and give the installer the name",
    }
    ReloadFailed "reload-failed" {
        exit: Exit::Other,
        gravity: Fatal,
        consequence: "Systemd does not know of the change yet.",
        remedy: "run `systemctl daemon-reload`",
    }
    Incomplete "incomplete" {
        exit: Exit::Other,
        gravity: Gravity::Incomplete,
        consequence: "Root may get another answer.",
        remedy: "run as root, as with `sudo`",
    }
    NotRecorded "not-recorded" {
        exit: Exit::Usage,
        gravity: Fatal,
        consequence: "The replay cannot answer for these options.",
        remedy: "run `kube-nodename explain --output json` on the node with these options",
    }

    // Choosing
    SourceUnanswered "source-unanswered" {
        exit: Exit::Unanswered,
        gravity: Fatal,
        consequence: "No name is chosen, since another source could give another name.",
        remedy: "see that the network is up and the endpoint is right, then retry or raise --timeout",
    }
    SourceFailed "source-failed" {
        exit: Exit::Other,
        gravity: Fatal,
        consequence: "No name is chosen, since another source could give another name.",
        remedy: "repair that source, or name the node with --name or with --cloud none",
    }
    NameInvalid "name-invalid" {
        gravity: Fatal,
        consequence: "Kubelet cannot register under it.",
        remedy: "correct the value, or choose another source with --from",
    }
    NamePlaceholder "name-placeholder" {
        consequence: "Other machines may register under the same name.",
        remedy: "rename the node; `kube-nodename reset` lists the steps",
    }
    NameUnconfirmed "name-unconfirmed" {
        consequence: "With a VPC DNS attribute off, EC2's own name may differ.",
        remedy: "allow ec2:DescribeInstances, or accept derived names with --ec2-api off",
    }
    NameMayChange "name-may-change" {
        consequence: "If this node is registered under another name, it comes back as a second Node.",
        remedy: "compare with `kubectl get nodes`; if they differ, run `kube-nodename apply --name NAME`",
    }
    NameProvisional "name-provisional" {
        gravity: Note,
        consequence: "The name is chosen again when kubelet registers.",
        remedy: "to keep this name, give kubelet --cloud-provider=external, or run `kube-nodename apply` with --set-hostname or --cloud",
    }
    NameKept "name-kept" {
        consequence: "That is right while its credentials are being renewed.",
        remedy: "if the node has left its cluster, run `kube-nodename reset`",
    }
    NameLong "name-long" {
        gravity: Note,
        consequence: "Selectors on kubernetes.io/hostname must use the short form.",
        remedy: "nothing to do",
    }
    NameNotUnique "name-not-unique" {
        gravity: Note,
        consequence: "Two machines with one name would fight over one Node.",
        remedy: "keep the values unique, or add {instance-id} to --from",
    }
    NameDrift "name-drift" {
        consequence: "The node keeps its name; a new one here would get the other.",
        remedy: "nothing, unless you want a rename: `kube-nodename reset` lists the steps",
    }
    CredentialsDiffer "credentials-differ" {
        gravity: Blocking,
        consequence: "Under any other name kubelet is not allowed to modify its Node.",
        remedy: "drop --name; for a rename, `kube-nodename reset` lists the steps",
    }
    CredentialsDamaged "credentials-damaged" {
        consequence: "The name that this node registered under may be unknown.",
        remedy: "repair or remove that file, or give the node's name with `kube-nodename apply --name NAME`",
    }
    OverrideDiffers "override-differs" {
        consequence: "Without this tool kubelet would change its name, and kube-proxy finds no Node under its own.",
        remedy: "remove that --hostname-override; `systemctl cat {unit}` shows where it is set",
    }
    KubeadmNodeName "kubeadm-node-name" {
        gravity: Note,
        consequence: "Left to itself kubeadm takes the hostname: init fails, and so does join up to Kubernetes 1.33.",
        remedy: "pass --node-name to kubeadm, or run `kube-nodename apply --set-hostname` first",
    }
    NameOverruled "name-overruled" {
        consequence: "The node has another name than the one that was asked for.",
        remedy: "rename the node; `kube-nodename reset` lists the steps",
    }
    InstallerNameWins "installer-name-wins" {
        consequence: "The option given to kube-nodename has no effect on the name.",
        remedy: "drop --from or --name, and set the name in the installer's own configuration",
    }
    InstallerRenames "installer-renames" {
        gravity: Unsound,
        consequence: "At its next start the machine becomes a second Node.",
        remedy: "put `node-name` or `with-node-id` back as it was; or let the new Node come up, copy the old one's labels and taints, and run `kubectl delete node OLD`",
        remedy_with_etcd: Some("put `node-name` or `with-node-id` back as it was; both Nodes would be one etcd member, which goes if either is deleted"),
        explains: &[NodeMissing, SavedNameDiffers, RestartPending],
    }
    NameIncomplete "name-incomplete" {
        consequence: "The saved name lacks that ending until the start after.",
        remedy: "run `kube-nodename apply` once the node has joined",
    }

    // Clones
    Clone "clone" {
        consequence: "The inherited name, provider ID and addresses are dropped.",
        remedy: "run `kube-nodename reset` before making an image",
    }
    CloneCredentials "clone-credentials" {
        gravity: Fatal,
        consequence: "Two machines would share one identity.",
        remedy: "run `kube-nodename explain`, which prints the steps for a clone and for a restore",
        explains: &[NodeOtherMachine, NodeNotReady],
        tags: &[Outage],
    }
    CloneSameName "clone-same-name" {
        consequence: "If the original is a node too, they would fight over one Node.",
        remedy: "before it joins, give this machine its own name, as with `hostnamectl set-hostname NAME`",
    }
    BoardReplaced "board-replaced" {
        consequence: "If the old machine comes back, two machines share one Node.",
        remedy: "nothing to do after a restore or a repair; on a copy, stop {unit}, and `kube-nodename reset` lists the steps",
    }
    NodeMoved "node-moved" {
        consequence: "A provider ID on the Node cannot change, so a cloud controller goes on seeking the old instance.",
        remedy: "stop the old machine, and save the Node's labels and taints, which are lost with it; then run `kubectl delete node NAME` and `systemctl restart {unit}`",
        remedy_with_etcd: Some(KEEP_THE_MEMBER),
    }
    CloudUnreachable "cloud-unreachable" {
        consequence: "The name is kept, but nothing was compared with the cloud.",
        remedy: "run `kube-nodename explain -v`, which logs each request to the metadata service and the EC2 API",
    }

    // A node that is down
    InstallerUnfinished "installer-unfinished" {
        gravity: Unsound,
        consequence: "Systemd says \"Failed to load environment files\", and does not start kubelet.",
        remedy: "see in `systemctl --failed` why the installer has not written it, and run the installer again",
        tags: &[Outage],
        explains: &[KubeletNotRunning, NodeNotSeen],
    }
    ControlPlaneMoved "control-plane-moved" {
        gravity: Unsound,
        consequence: "Etcd and the API server work only at the address that their files and certificates name.",
        remedy: "see `ip address`, and give the machine its old address again",
        tags: &[Outage],
        explains: &[KubeletNotRunning, NodeNotSeen, NodeIpMissing, NodeIpDiffers],
    }
    NodePasswordRejected "node-password-rejected" {
        gravity: Unsound,
        consequence: "The server gives this node no certificate, so its kubelet does not start.",
        remedy: "restore `/etc/rancher/node/password`",
        tags: &[Outage],
        explains: &[LockedOut, NodeOtherMachine],
    }
    LockedOut "locked-out" {
        gravity: Unsound,
        consequence: "Kubelet cannot report, so the Node goes silent and its pods are evicted.",
        remedy: "renew kubelet's credentials under the same name, then run `systemctl restart {unit}`",
        tags: &[Outage],
        explains: &[KubeletNotRunning, NodeNotSeen],
    }
    // The cloud controller and addresses
    PlatformUnsupported "platform-unsupported" {
        gravity: Note,
        consequence: "The name comes from the hostname, and no provider ID is derived.",
        remedy: "if its controller needs a provider ID, give a template with that controller's scheme, as in --provider-id 'metal://{machine-uuid}'",
    }
    CloudNotAsked "cloud-not-asked" {
        gravity: Note,
        consequence: "The name comes from the hostname, and no provider ID is sent.",
        remedy: "if its controller runs, name the cloud with --cloud",
    }
    WouldBeRenamed "would-be-renamed" {
        consequence: "After the switch it is locked out, or registers as a second Node.",
        remedy: "run `kube-nodename apply` on the node before the switch",
        tags: &[Unprotected],
    }
    DefaultNameNotFound "default-name-not-found" {
        consequence: "It would log `instance not found`.",
        remedy: "run `kube-nodename apply`, and give kubelet --cloud-provider=external",
    }
    ControllerCannotFind "controller-cannot-find" {
        gravity: Unsound,
        consequence: "It logs `instance not found`, and leaves the Node uninitialised or deletes it.",
        remedy: "give the node the cloud's own name, or a provider ID, which we send unless --provider-id is none",
        tags: &[RepairedBy(SetProviderId), RestsOnNode],
    }
    ControllerNeedsName "controller-needs-name" {
        gravity: Unsound,
        consequence: "A provider ID does not make up for that.",
        remedy: "use the cloud's own name, --from server-name; `kube-nodename reset` lists the steps of a rename",
    }
    ControllerNeedsSetting "controller-needs-setting" {
        consequence: "Without that setting it deletes the Node, whatever its provider ID.",
        remedy: "set `vmType: standard` in the controller's cloud config",
    }
    RouteMisread "route-misread" {
        consequence: "The AWS route controller takes it for an instance ID and makes no route.",
        remedy: "use --from instance-id, or a name that does not start with i-; `kube-nodename reset` lists the steps of a rename",
    }
    ProviderIdForeign "provider-id-foreign" {
        gravity: Unsound,
        consequence: "The controller deletes a Node whose provider ID matches no instance.",
        remedy: "remove the fixed provider ID, and use --provider-id auto",
        explains: &[NodeProviderIdWrong, DuplicateProviderId],
    }
    ProviderIdSpelling "provider-id-spelling" {
        consequence: "If you run that tool, it may remove the node.",
        remedy: "if you do, replace the node, since a Node's provider ID cannot change; otherwise `audit --ignore provider-id-spelling` hides this",
        tags: &[JudgedByAudit],
    }
    ProviderIdUnknown "provider-id-unknown" {
        consequence: "Kubelet is given none, since a wrong one can never be changed.",
        remedy: "give it with --provider-id, or leave it to the controller with --provider-id none",
    }
    OperatorValueStands "operator-value-stands" {
        consequence: "The option given to kube-nodename has no effect.",
        remedy: "remove that setting; or keep it, and run `kube-nodename apply` with --node-ip none or --provider-id auto",
    }
    NodeIpMissing "node-ip-missing" {
        gravity: Blocking,
        consequence: "With an IP that is on no interface, the Node gets no address at all.",
        remedy: "bring the address up, or change --node-ip",
        explains: &[NodeNoAddresses, NodeIpDiffers],
    }
    NodeIpUnset "node-ip-unset" {
        gravity: Note,
        consequence: "Until then, logs and exec fail with `no preferred addresses found`.",
        remedy: "give --node-ip an address that the controller lists",
    }
    NodeIpv6 "node-ipv6" {
        gravity: Note,
        consequence: "The controller does not initialise a node whose IP it does not know.",
        remedy: "turn on IPv6 in the controller, or use --node-ip ipv4",
    }
    NodeIpv6Dropped "node-ipv6-dropped" {
        gravity: Note,
        consequence: "The controller drops the Node's other addresses of that type.",
        remedy: "use --node-ip dual to keep both",
    }
    NodeIpUnlisted "node-ip-unlisted" {
        gravity: Note,
        consequence: "The controller does not initialise a node whose IP it does not know.",
        remedy: "give --node-ip an address that the controller lists, or leave the choice to it with --node-ip none",
        explains: &[NodeUninitialized],
    }
    NodeIpPublic "node-ip-public" {
        gravity: Note,
        consequence: "The cluster's own traffic to this node uses the public network.",
        remedy: "attach a private network before the node joins, or name the address with --node-ip SUBNET",
    }
    NodeIpKept "node-ip-kept" {
        consequence: "A new address would stop its etcd member.",
        remedy: "drop --node-ip; to move the server, set `node-ip` in its own config.yaml, and follow the runbook for a changed address",
    }

    // DHCP and DNS
    DhcpDomain "dhcp-domain" {
        gravity: Note,
        consequence: "A name taken from the hostname changes with the DHCP options.",
        remedy: "nothing to do: the saved name does not follow DHCP",
    }
    DhcpHostname "dhcp-hostname" {
        gravity: Note,
        consequence: "A name taken from the hostname changes with the DHCP options.",
        remedy: "nothing to do: the saved name does not follow DHCP",
    }
    DomainsFused "domains-fused" {
        consequence: "That hostname exists in neither domain.",
        remedy: "give the DHCP server's `domain-name` (option 15) one domain, and put the others in `domain-search`",
    }
    LeaseUnusable "lease-unusable" {
        consequence: "The explanation may miss a domain.",
        remedy: "renew the lease, as with `networkctl renew` or `dhclient`, or remove the file if it is stale",
    }
    DnsUnresolved "dns-unresolved" {
        gravity: Note,
        consequence: "Whatever dials this node by name fails.",
        remedy: "add a record, or prefer InternalIP in --kubelet-preferred-address-types",
    }
    DnsElsewhere "dns-elsewhere" {
        consequence: "Whatever dials this node by name may reach another machine.",
        remedy: "correct the record, or prefer InternalIP in --kubelet-preferred-address-types",
    }
    DnsUnanswered "dns-unanswered" {
        gravity: Note,
        consequence: "Whether the name resolves is unknown.",
        remedy: "see resolv.conf, or give --dns-server",
    }

    // Kubelet
    KubeletFileIgnored "kubelet-file-ignored" {
        consequence: "Kubelet does not get what it says.",
        remedy: "correct the file, which must be UTF-8 with no byte-order mark, and run `systemctl daemon-reload`",
    }
    KubeletFileUnclear "kubelet-file-unclear" {
        consequence: "We add nothing that might overrule it.",
        remedy: "correct the file, and run `kube-nodename apply`",
    }
    InstallerAmbiguous "installer-ambiguous" {
        consequence: "The name may be delivered to the wrong one.",
        remedy: "say which one runs here: `kube-nodename apply --installer NAME`",
    }
    InTreeProvider "in-tree-provider" {
        gravity: Note,
        consequence: "Kubelet ignores --hostname-override until it uses an external controller.",
        remedy: "nothing to do: the name is delivered once --cloud-provider=external is set",
    }
    UnitMissing "unit-missing" {
        gravity: Unsound,
        consequence: "The drop-in has no effect until there is one.",
        remedy: "install kubelet, or name its unit with `kube-nodename apply --unit NAME`",
        tags: &[Unprotected],
    }
    DropInMissing "drop-in-missing" {
        gravity: Unsound,
        consequence: "At its next start kubelet gets no name from us, or does not start.",
        remedy: "run `kube-nodename apply`",
        tags: &[Unprotected, RepairedBy(Apply)],
        explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed, NotSaved],
    }
    DropInNotLoaded "drop-in-not-loaded" {
        gravity: Unsound,
        consequence: "At its next start kubelet does not get what the files say.",
        remedy: "run `kube-nodename apply`, or `systemctl daemon-reload`",
        tags: &[Unprotected, RepairedBy(Apply)],
        explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed],
    }
    DropInOverridden "drop-in-overridden" {
        gravity: Unsound,
        consequence: "Kubelet does not get the name.",
        remedy: "see `systemctl cat {unit}`, and let zzzz-kube-nodename.conf have the last word",
        tags: &[Unprotected],
        explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed, NotSaved],
    }
    DropInUnused "drop-in-unused" {
        gravity: Unsound,
        consequence: "Kubelet does not get the name.",
        remedy: "end `ExecStart` with $KUBELET_EXTRA_ARGS, and run `systemctl daemon-reload`",
        tags: &[Unprotected],
        explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed, NotSaved],
    }
    NotDelivered "not-delivered" {
        gravity: Unsound,
        consequence: "Kubelet gets only what its installer gives it.",
        remedy: "run `kube-nodename apply --set-hostname` before installing",
        tags: &[Unprotected],
    }
    KubeletDisabled "kubelet-disabled" {
        gravity: Note,
        consequence: "It has no Node.",
        remedy: "nothing to do",
    }
    NamePinned "name-pinned" {
        gravity: Note,
        consequence: "That flag protects the name, so no drop-in is needed.",
        remedy: "nothing to do",
    }
    KubeletNotRunning "kubelet-not-running" {
        gravity: Unsound,
        consequence: "The node runs no new pod, and its Node goes silent.",
        remedy: "read `journalctl -u {unit}`, end the cause, and run `systemctl restart {unit}`",
        tags: &[EndsByItself, NeedsRestart, RepairedBy(Restart), RestsOnNode, Outage],
        explains: &[NodeNotReady],
    }
    RunningNameDiffers "running-name-differs" {
        gravity: Unsound,
        consequence: "Kubelet is locked out now, or changes its name at the next start.",
        remedy: "run `kube-nodename apply`, then `systemctl restart {unit}`",
        tags: &[EndsByItself, NeedsRestart, RepairedBy(Restart), RestsOnNode, Outage],
        explains: &[NodeNotReady, NodeMissing],
    }
    RestartPending "restart-pending" {
        consequence: "The Node may lack its provider ID or address.",
        remedy: "run `systemctl restart {unit}`",
        tags: &[NeedsRestart, RestsOnNode],
    }

    // The Node object
    GhostNode "ghost-node" {
        gravity: Unsound,
        consequence: "The old Node stays NotReady for ever, and holds its pods and volumes.",
        remedy: "run `kubectl delete node NAME`, which loses its labels and taints",
        remedy_with_etcd: Some("do not run `kubectl delete node`, which would take this server out of etcd; give it its old name back with `node-name`, and restart it"),
        explains: &[NodeNotReady, NodeProviderIdMissing, NodeUninitialized, ReportOld],
    }
    NodeNotSeen "node-not-seen" {
        consequence: "Nothing is known of its provider ID, addresses or state.",
        remedy: "give --kubeconfig FILE, or run `kubectl get node NAME -o json | kube-nodename check --node -`; --node none skips the Node",
        tags: &[JudgedByAudit],
    }
    NodeMissing "node-missing" {
        gravity: Unsound,
        consequence: "The cluster does not know this machine.",
        remedy: "run `kube-nodename repair --yes` on the node, so that kubelet registers it again; if it goes again, read the cloud controller's log",
        tags: &[JudgedByAudit, EndsByItself, NeedsRestart, RepairedBy(Restart), Outage],
    }
    NodeNameDiffers "node-name-differs" {
        gravity: Unsound,
        consequence: "That object is not this machine's Node.",
        remedy: "leave out --node, and `check` reads the right one",
        tags: &[ForeignNode, RestsOnNode],
    }
    NodeOtherMachine "node-other-machine" {
        gravity: Unsound,
        consequence: "Two machines would fight over one Node.",
        remedy: "leave that Node alone while its machine exists, and give the newcomer another name: `kube-nodename reset` lists the steps. Then run `systemctl restart {unit}` on the machine that stays",
        tags: &[ForeignNode, Outage],
    }
    NodeProviderIdMissing "node-provider-id-missing" {
        gravity: Unsound,
        consequence: "The controller can find this node by its name only.",
        remedy: "run `kube-nodename repair` on the node: kubelet sends it only when it creates the Node",
        tags: &[JudgedByAudit, RepairedBy(SetProviderId), UsualWhenNew],
        explains: &[ControllerCannotFind, WouldBeDeleted, NodeUninitialized],
    }
    NodeProviderIdWrong "node-provider-id-wrong" {
        gravity: Unsound,
        consequence: "The controller cannot find the instance, or deletes the Node once that other instance is gone.",
        remedy: "it cannot change: save the Node's labels and taints, which are lost with it; once no other machine runs as this Node, drain and delete it, then run `systemctl restart {unit}`",
        remedy_with_etcd: Some(KEEP_THE_MEMBER),
        tags: &[ForeignNode],
        explains: &[NodeUninitialized],
    }
    NodeProviderIdOther "node-provider-id-other" {
        gravity: Note,
        consequence: "Another controller looks after this Node. Kubelet would send our provider ID only to a new Node.",
        remedy: "nothing to do",
    }
    WouldBeDeleted "would-be-deleted" {
        gravity: Unsound,
        consequence: "That controller deletes such a Node as soon as it is not Ready.",
        remedy: "run `kube-nodename repair` on the node, which sets the provider ID",
        tags: &[JudgedByAudit, RepairedBy(SetProviderId), UsualWhenNew],
        explains: &[ControllerCannotFind],
    }
    DuplicateProviderId "duplicate-provider-id" {
        gravity: Unsound,
        consequence: "The controller gives them one instance's addresses, and deletes them together.",
        remedy: "run `kube-nodename check` on each; a Node that is left over from a rename can be deleted, which loses its labels and taints",
        remedy_with_etcd: Some("run `kube-nodename check` on each, and delete neither: that would take the server out of etcd"),
        explains: &[DuplicateMachine, DuplicateAddress],
    }
    DuplicateMachine "duplicate-machine" {
        consequence: "One is left over from a rename, or the machines are clones.",
        remedy: "run `kube-nodename check` on each; a Node that is left over from a rename can be deleted, which loses its labels and taints",
        remedy_with_etcd: Some("run `kube-nodename check` on each, and delete neither: that would take the server out of etcd"),
        explains: &[DuplicateMachineId],
    }
    DuplicateMachineId "duplicate-machine-id" {
        consequence: "They come from one image. DHCP may give them one address, and some network plugins one MAC address.",
        remedy: "on all but one, run `rm -f /etc/machine-id /var/lib/dbus/machine-id && systemd-machine-id-setup` and reboot; a DHCP address may change with it",
    }
    DuplicateAddress "duplicate-address" {
        gravity: Unsound,
        consequence: "Logs, exec and pod traffic can reach the wrong machine.",
        remedy: "give each its own address, as with `kube-nodename apply --node-ip SUBNET`",
    }
    NodeNoAddresses "node-no-addresses" {
        gravity: Unsound,
        consequence: "Logs and exec fail with `no preferred addresses found`.",
        remedy: "run `kube-nodename repair` on the node: a new --node-ip has no effect until the Node's address list is cleared",
        tags: &[JudgedByAudit, EndsByItself, RepairedBy(ClearAddresses), UsualWhenNew],
    }
    NodeIpDiffers "node-ip-differs" {
        gravity: Unsound,
        consequence: "Logs, exec and pod traffic can reach the wrong machine.",
        remedy: "give kubelet this machine's own address with `kube-nodename apply --node-ip SUBNET`, and restart it",
        tags: &[EndsByItself, RestsOnNode],
    }
    NodeLabelChanges "node-label-changes" {
        consequence: "Local volumes and selectors that name the old value stop matching.",
        remedy: "add the old value to kubelet's --node-labels before it restarts",
        tags: &[RestsOnNode],
    }
    NodeUninitialized "node-uninitialized" {
        gravity: Unsound,
        consequence: "While it has the taint no ordinary pod is scheduled here, and without its labels none that asks for a zone.",
        remedy: "read the cloud controller's own log: usual causes include a missing --cluster-cidr or a malformed cloud config",
        tags: &[JudgedByAudit, EndsByItself, UsualWhenNew],
        explains: &[NodeNoAddresses],
    }
    NodeNotReady "node-not-ready" {
        gravity: Unsound,
        consequence: "No new pod is scheduled here.",
        remedy: "read `journalctl -u {unit}` on the node",
        tags: &[JudgedByAudit, EndsByItself, RepairedBy(Restart), UsualWhenNew, Outage],
    }
    ReportUnused "report-unused" {
        consequence: "The audit has only the cluster's view of that node.",
        remedy: "run `kube-nodename check --publish` on the node; the chart's pod does so within ten minutes",
    }
    ReportOld "report-old" {
        consequence: "It may no longer be true.",
        remedy: "see that the chart's pod or the timer runs there, or run `kube-nodename check --publish` on the node",
    }
    NoNodes "no-nodes" {
        gravity: Unsound,
        consequence: "Nothing was judged. Kubectl prints an empty list when it is refused.",
        remedy: "see that `kubectl get nodes` lists them, with the same names and selector",
    }
    ProtectionRequired "protection-required" {
        gravity: Unsound,
        consequence: "Its name may change at kubelet's next start.",
        remedy: "act on those Nodes' findings, install the chart with `mode=protect`, or leave out Windows and virtual Nodes with --selector",
    }
    ListIncomplete "list-incomplete" {
        gravity: Unsound,
        consequence: "The other Nodes were not judged.",
        remedy: "give it the output of `kubectl get nodes -o json`",
    }
    NotPublished "not-published" {
        exit: Exit::Other,
        gravity: Fatal,
        consequence: "`audit` will show this node's protection as unknown.",
        remedy: "run `kube-nodename check` on the node, and act on what it says of the Node",
    }
    ClusterUnreachable "cluster-unreachable" {
        gravity: Fatal,
        consequence: "The cluster was not read or changed.",
        remedy: "see that `kubectl get nodes` works with the same kubeconfig",
    }

    // Refusals
    StepUnproven "step-unproven" {
        gravity: Fatal,
        consequence: "Without that proof the step could harm a node, so it is left to you.",
        remedy: "supply what is missing, and run `kube-nodename repair` again",
    }
    ResetRefused "reset-refused" {
        gravity: Fatal,
        consequence: "Kubelet would be locked out under a new name.",
        remedy: "take the node out of its cluster first, as with `kubeadm reset`",
    }
}
