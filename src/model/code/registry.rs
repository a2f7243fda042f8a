//! Every finding and failure. Causes come before their symptoms, and reports keep this order.

use super::{Act::*, Description, Tag::*};
use crate::model::finding::Gravity::{self, Blocking, Fatal, Note, Unsound, Warning};

const KEEP_THE_MEMBER: &str = "do not run `kubectl delete node`, which would take this server out of etcd; it works while it is Ready, so join a new server, and only then retire this one";

macro_rules! registry {
    ($($section:literal [$($variant:ident $name:literal { $($field:ident: $value:expr,)* })*])*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($($variant,)*)* }

        use Code::*;

        /// In the order of the variants.
        #[allow(clippy::needless_update, reason = "a row may set every field")]
        pub const REGISTRY: &[Description] = &[$($(
            Description { code: $variant, name: $name, section: $section, $($field: $value,)* ..Description::BLANK },
        )*)*];
    };
}

registry! {
    "The chart" [
        HostUnfit "host-unfit" {
            gravity: Warning,
            exceptions: &[(Fatal, "in `protect` mode")],
            means: "The host has no systemd, no `/etc` that is writable and lasts, or no place for the binary.",
            consequence: "It can be observed, and not protected.",
            remedy: "name the node in this system's own configuration, and leave it out with the chart's `nodeSelector`",
            tags: &[FromChart],
            explains: &[NotSaved, UnitMissing, DropInMissing],
        }
        ProtectRefused "protect-refused" {
            gravity: Warning,
            exceptions: &[(Fatal, "in `protect` mode")],
            means: "Protecting this node would change its Node, or cannot be done.",
            consequence: "Nothing is changed there, and a rolling update in `protect` mode halts at this node.",
            remedy: "end that cause; `kube-nodename repair` on the node says more",
            tags: &[FromChart],
            explains: &[NotSaved, DropInMissing],
        }
        UninstallRefused "uninstall-refused" {
            gravity: Fatal,
            means: "`uninstall`, or the chart's `remove`, would change the name, the hostname label or the address.",
            consequence: "Kubelet would come back as another Node, or at another address.",
            remedy: "give kubelet the flags yourself, or go on with --force",
            tags: &[FromChart],
        }
        ProtectPending "protect-pending" {
            gravity: Warning,
            means: "The chart only observes this node, and protecting it would keep its name.",
            consequence: "Until then, a new hostname or cloud provider can change the name at kubelet's next start.",
            remedy: "run `helm upgrade` on the chart with `--reuse-values --set mode=protect`",
            tags: &[FromChart],
            explains: &[NotSaved, DropInMissing, DropInNotLoaded, WouldBeRenamed],
        }
        NoPod "no-pod" {
            gravity: Fatal,
            means: "The chart's pods, or the pod of `repair NODE`, did not start or did not finish.",
            consequence: "Its work on the node has not been done, or only in part.",
            remedy: "run `kube-nodename repair` as root on the node's console",
        }
    ]
    "Our own input and files" [
        ConfigInvalid "config-invalid" {
            gravity: Blocking,
            means: "A setting in the configuration file or a variable makes no sense.",
            consequence: "Only a node that already works can start.",
            remedy: "correct or remove the setting; `kube-nodename --help` lists the values",
        }
        InputInvalid "input-invalid" {
            gravity: Fatal,
            means: "An argument or an input file makes no sense.",
            consequence: "Nothing was done.",
            remedy: "see `kube-nodename --help`",
        }
        NotANode "not-a-node" {
            gravity: Fatal,
            means: "`repair` was run on a machine that has no kubelet.",
            consequence: "Nothing was done.",
            remedy: "run it on the node, or give the Node's name: `kubectl nodename repair NODE`",
        }
        RecordDamaged "record-damaged" {
            gravity: Blocking,
            means: "`node.json` cannot be parsed, or has an unknown version.",
            consequence: "The node may lose its provider ID or address, and `apply` refuses to run.",
            remedy: "delete /etc/kubernetes/node.json and run `kube-nodename apply`; the saved name stays",
        }
        SavedNameInvalid "saved-name-invalid" {
            gravity: Blocking,
            means: "`/etc/kubernetes/node` holds no single valid name.",
            consequence: "Kubelet cannot start under it.",
            remedy: "put the node's name alone in /etc/kubernetes/node, or run `kube-nodename reset`",
        }
        SavedNameDiffers "saved-name-differs" {
            gravity: Unsound,
            exceptions: &[(Warning, "with no drop-in")],
            means: "The saved name is not the one that wins, such as the certificate's.",
            consequence: "Programs that read the saved name have had the wrong one.",
            remedy: "`kube-nodename apply` saves the right one; then restart those programs",
            tags: &[RepairedBy(Apply)],
        }
        NotSaved "not-saved" {
            gravity: Warning,
            means: "No name is saved.",
            consequence: "The name depends on its source until it is saved.",
            remedy: "run `kube-nodename apply`",
            tags: &[Unprotected],
        }
        WriteFailed "write-failed" {
            gravity: Blocking,
            means: "A file could not be written, or the lock could not be taken.",
            consequence: "The saved files are out of date.",
            remedy: "run it as root, and see with `df` and `findmnt` that the file system has space and is writable",
        }
        BinaryMissing "binary-missing" {
            gravity: Fatal,
            exceptions: &[(Warning, "on a root that is not running")],
            means: "Under `--root`, the binary that the drop-in runs is not there.",
            consequence: "Kubelet gets nothing from us until it is there.",
            remedy: "install this program first: `install -D kube-nodename ROOT/usr/bin/kube-nodename`",
        }
        HostnameNotSet "hostname-not-set" {
            gravity: Blocking,
            exceptions: &[(Warning, "if it has changed since")],
            means: "`--set-hostname` is on, and the hostname is not the name.",
            consequence: "The OS hostname is not the node name.",
            remedy: "choose a name of at most 64 characters, or drop --set-hostname and give the installer the name",
        }
        ReloadFailed "reload-failed" {
            gravity: Fatal,
            means: "`systemctl` failed.",
            consequence: "Systemd does not know of the change yet.",
            remedy: "run `systemctl daemon-reload`",
        }
        Incomplete "incomplete" {
            gravity: Gravity::Incomplete,
            exceptions: &[(Warning, "in `explain`")],
            means: "Only root can read a file that may change the answer.",
            consequence: "Root may get another answer.",
            remedy: "run as root, as with `sudo`",
        }
        NotRecorded "not-recorded" {
            gravity: Fatal,
            means: "A replay needs a fact that the recorded run did not gather.",
            consequence: "The replay cannot answer for these options.",
            remedy: "run `kube-nodename explain --output json` on the node with these options",
        }
    ]

    "Choosing" [
        SourceUnanswered "source-unanswered" {
            gravity: Fatal,
            exceptions: &[(Warning, "for a joined node's address")],
            means: "A needed source did not answer in time.",
            consequence: "No name is chosen, since another source could give another name.",
            remedy: "see that the network is up and the endpoint is right, then retry or raise --timeout",
        }
        SourceFailed "source-failed" {
            gravity: Fatal,
            means: "A needed source refused, or is damaged.",
            consequence: "No name is chosen, since another source could give another name.",
            remedy: "repair that source, or name the node with --name or with --cloud none",
        }
        NameInvalid "name-invalid" {
            gravity: Fatal,
            means: "No source or setting gives a valid name.",
            consequence: "Kubelet cannot register under it.",
            remedy: "correct the value, or choose another source with --from",
        }
        NamePlaceholder "name-placeholder" {
            gravity: Warning,
            means: "The node has joined under a name like `localhost`.",
            consequence: "Other machines may register under the same name.",
            remedy: "rename the node; `kube-nodename reset` lists the steps",
        }
        NameUnconfirmed "name-unconfirmed" {
            gravity: Warning,
            means: "The private DNS name is derived, because the API refused or could not be reached.",
            consequence: "With a VPC DNS attribute off, EC2's own name may differ.",
            remedy: "allow ec2:DescribeInstances, or accept derived names with --ec2-api off",
        }
        NameMayChange "name-may-change" {
            gravity: Warning,
            means: "A stopped kubelet has a kubeconfig, and nothing tells its name.",
            consequence: "If this node is registered under another name, it comes back as a second Node.",
            remedy: "compare with `kubectl get nodes`; if they differ, run `kube-nodename apply --name NAME`",
        }
        NameProvisional "name-provisional" {
            gravity: Note,
            means: "Kubelet is not set up yet, and nothing shows a need for the cloud's name.",
            consequence: "The name is chosen again when kubelet registers.",
            remedy: "to keep this name, give kubelet --cloud-provider=external, or run `kube-nodename apply` with --set-hostname or --cloud",
        }
        NameKept "name-kept" {
            gravity: Warning,
            means: "Kubelet's credentials are gone, and only the pin shows that the node has joined.",
            consequence: "That is right while its credentials are being renewed.",
            remedy: "if the node has left its cluster, run `kube-nodename reset`",
        }
        NameLong "name-long" {
            gravity: Note,
            means: "The hostname label is the name's first label.",
            consequence: "Selectors on kubernetes.io/hostname must use the short form.",
            remedy: "nothing to do",
        }
        NameNotUnique "name-not-unique" {
            gravity: Note,
            means: "The cloud lets two machines have this name.",
            consequence: "Two machines with one name would fight over one Node.",
            remedy: "keep the values unique, or add {instance-id} to --from",
        }
        NameDrift "name-drift" {
            gravity: Warning,
            exceptions: &[(Note, "for a hostname, or a given or adopted name")],
            means: "A new node would get another name today.",
            consequence: "The node keeps its name; a new one here would get the other.",
            remedy: "nothing, unless you want a rename: `kube-nodename reset` lists the steps",
        }
        CredentialsDiffer "credentials-differ" {
            gravity: Blocking,
            means: "The client certificate contradicts `--name`, or the name that the node has joined under.",
            consequence: "Under any other name kubelet is not allowed to modify its Node.",
            remedy: "drop --name; for a rename, `kube-nodename reset` lists the steps",
        }
        CredentialsDamaged "credentials-damaged" {
            gravity: Warning,
            exceptions: &[(Fatal, "if no name is known")],
            means: "A certificate or kubeconfig cannot be parsed.",
            consequence: "The name that this node registered under may be unknown.",
            remedy: "repair or remove that file, or give the node's name with `kube-nodename apply --name NAME`",
        }
        OverrideDiffers "override-differs" {
            gravity: Warning,
            means: "Kubelet's own `--hostname-override`, or kube-proxy's name, is another name.",
            consequence: "Without this tool kubelet would change its name, and kube-proxy finds no Node under its own.",
            remedy: "remove that --hostname-override; `systemctl cat {unit}` shows where it is set",
        }
        KubeadmNodeName "kubeadm-node-name" {
            gravity: Note,
            means: "kubeadm needs `--node-name`, or we need `--set-hostname`.",
            consequence: "Left to itself kubeadm takes the hostname: init fails, and so does join up to Kubernetes 1.33.",
            remedy: "pass --node-name to kubeadm, or run `kube-nodename apply --set-hostname` first",
        }
        NameOverruled "name-overruled" {
            gravity: Warning,
            means: "kubeadm was not given our name, and the node joined under another.",
            consequence: "The node has another name than the one that was asked for.",
            remedy: "rename the node; `kube-nodename reset` lists the steps",
        }
        InstallerNameWins "installer-name-wins" {
            gravity: Warning,
            means: "The installer's setting beats `--from` or `--name`.",
            consequence: "The option given to kube-nodename has no effect on the name.",
            remedy: "drop --from or --name, and set the name in the installer's own configuration",
        }
        InstallerRenames "installer-renames" {
            gravity: Unsound,
            means: "A setting of k3s or RKE2 will rename the node at its next start.",
            consequence: "At its next start the machine becomes a second Node.",
            remedy: "put `node-name` or `with-node-id` back as it was; or let the new Node come up, copy the old one's labels and taints, and run `kubectl delete node OLD`",
            remedy_with_etcd: Some("put `node-name` or `with-node-id` back as it was; both Nodes would be one etcd member, which goes if either is deleted"),
            explains: &[NodeMissing, SavedNameDiffers, RestartPending],
        }
        NameIncomplete "name-incomplete" {
            gravity: Warning,
            means: "`with-node-id` will append an ID that is not drawn yet.",
            consequence: "The saved name lacks that ending until the start after.",
            remedy: "run `kube-nodename apply` once the node has joined",
        }
    ]

    "Clones" [
        Clone "clone" {
            gravity: Warning,
            means: "The record is another machine's, and is dropped.",
            consequence: "The inherited name, provider ID and addresses are dropped.",
            remedy: "run `kube-nodename reset` before making an image",
        }
        CloneCredentials "clone-credentials" {
            gravity: Fatal,
            exceptions: &[(Warning, "with `--on-clone warn`")],
            means: "This disk has the credentials of a node that may be alive on another machine.",
            consequence: "Two machines would share one identity.",
            remedy: "run `kube-nodename explain`, which prints the steps for a clone and for a restore",
            explains: &[NodeOtherMachine, NodeNotReady],
            tags: &[Outage],
        }
        CloneSameName "clone-same-name" {
            gravity: Warning,
            exceptions: &[(Fatal, "with `--on-clone refuse` or `--set-hostname`")],
            means: "A clone's source gives the original's name again.",
            consequence: "If the original is a node too, they would fight over one Node.",
            remedy: "before it joins, give this machine its own name, as with `hostnamectl set-hostname NAME`",
        }
        BoardReplaced "board-replaced" {
            gravity: Warning,
            exceptions: &[(Note, "after the first start there")],
            means: "The disk is on another machine, and is taken for a restore.",
            consequence: "If the old machine comes back, two machines share one Node.",
            remedy: "nothing to do after a restore or a repair; on a copy, stop {unit}, and `kube-nodename reset` lists the steps",
        }
        NodeMoved "node-moved" {
            gravity: Warning,
            means: "A node was moved to another instance on purpose.",
            consequence: "A provider ID on the Node cannot change, so a cloud controller goes on seeking the old instance.",
            remedy: "stop the old machine, and save the Node's labels and taints, which are lost with it; then run `kubectl delete node NAME` and `systemctl restart {unit}`",
            remedy_with_etcd: Some(KEEP_THE_MEMBER),
        }
        CloudUnreachable "cloud-unreachable" {
            gravity: Warning,
            means: "The name is kept, but the cloud could not be asked.",
            consequence: "The name is kept, but nothing was compared with the cloud.",
            remedy: "run `kube-nodename explain -v`, which logs each request to the metadata service and the EC2 API",
        }
    ]

    "A node that is down" [
        InstallerUnfinished "installer-unfinished" {
            gravity: Unsound,
            exceptions: &[(Warning, "on a root that is not running")],
            means: "An environment file that kubelet's unit requires is absent.",
            consequence: "Systemd says \"Failed to load environment files\", and does not start kubelet.",
            remedy: "see in `systemctl --failed` why the installer has not written it, and run the installer again",
            tags: &[Outage],
            explains: &[KubeletNotRunning, NodeNotSeen],
        }
        ControlPlaneMoved "control-plane-moved" {
            gravity: Unsound,
            exceptions: &[(Warning, "while it can still work")],
            means: "The address that etcd or the API server advertises has left this machine, or its default route.",
            consequence: "Etcd and the API server work only at the address that their files and certificates name.",
            remedy: "see `ip address`, and give the machine its old address again",
            tags: &[Outage],
            explains: &[KubeletNotRunning, NodeNotSeen, NodeIpMissing, NodeIpDiffers],
        }
        NodePasswordRejected "node-password-rejected" {
            gravity: Unsound,
            means: "The node password of k3s or RKE2 is not the one that this name joined with.",
            consequence: "The server gives this node no certificate, so its kubelet does not start.",
            remedy: "restore `/etc/rancher/node/password`",
            tags: &[Outage],
            explains: &[LockedOut, NodeOtherMachine],
        }
        LockedOut "locked-out" {
            gravity: Unsound,
            means: "Kubelet's certificate has expired or is gone, or the API server answers 401.",
            consequence: "Kubelet cannot report, so the Node goes silent and its pods are evicted.",
            remedy: "renew kubelet's credentials under the same name, then run `systemctl restart {unit}`",
            tags: &[Outage],
            explains: &[KubeletNotRunning, NodeNotSeen],
        }
    ]
    "The cloud controller and addresses" [
        PlatformUnsupported "platform-unsupported" {
            gravity: Note,
            means: "We recognise this platform, and do not support it.",
            consequence: "The name comes from the hostname, and no provider ID is derived.",
            remedy: "if its controller needs a provider ID, give a template with that controller's scheme, as in --provider-id 'metal://{machine-uuid}'",
        }
        CloudNotAsked "cloud-not-asked" {
            gravity: Note,
            means: "This cloud is asked only on a sign that its controller runs, and there is none.",
            consequence: "The name comes from the hostname, and no provider ID is sent.",
            remedy: "if its controller runs, name the cloud with --cloud",
        }
        WouldBeRenamed "would-be-renamed" {
            gravity: Warning,
            means: "A switch to an external controller would rename the node.",
            consequence: "After the switch it is locked out, or registers as a second Node.",
            remedy: "run `kube-nodename apply` on the node before the switch",
            tags: &[Unprotected],
        }
        DefaultNameNotFound "default-name-not-found" {
            gravity: Warning,
            means: "The controller would not find kubelet's own choice.",
            consequence: "It would log `instance not found`.",
            remedy: "run `kube-nodename apply`, and give kubelet --cloud-provider=external",
        }
        ControllerCannotFind "controller-cannot-find" {
            gravity: Unsound,
            exceptions: &[(Warning, "with no controller")],
            means: "There is no provider ID, and the name is not the cloud's.",
            consequence: "It logs `instance not found`, and leaves the Node uninitialised or deletes it.",
            remedy: "give the node the cloud's own name, or a provider ID, which we send unless --provider-id is none",
            tags: &[RepairedBy(SetProviderId), RestsOnNode],
        }
        ControllerNeedsName "controller-needs-name" {
            gravity: Unsound,
            exceptions: &[(Warning, "where it may not matter")],
            means: "The controller, or its routes, load balancers or disks, go by a name that the node does not have.",
            consequence: "A provider ID does not make up for that.",
            remedy: "use the cloud's own name, --from server-name; `kube-nodename reset` lists the steps of a rename",
        }
        ControllerNeedsSetting "controller-needs-setting" {
            gravity: Warning,
            means: "The controller finds this machine only with a setting that is not its default.",
            consequence: "Without that setting it deletes the Node, whatever its provider ID.",
            remedy: "set `vmType: standard` in the controller's cloud config",
        }
        RouteMisread "route-misread" {
            gravity: Warning,
            means: "On AWS, the name starts with `i-` and is not the instance ID.",
            consequence: "The AWS route controller takes it for an instance ID and makes no route.",
            remedy: "use --from instance-id, or a name that does not start with i-; `kube-nodename reset` lists the steps of a rename",
        }
        ProviderIdForeign "provider-id-foreign" {
            gravity: Unsound,
            means: "Kubelet's provider ID is malformed, or another instance's.",
            consequence: "The controller deletes a Node whose provider ID matches no instance.",
            remedy: "remove the fixed provider ID, and use --provider-id auto",
            explains: &[NodeProviderIdWrong, DuplicateProviderId],
        }
        ProviderIdSpelling "provider-id-spelling" {
            gravity: Warning,
            means: "The controller accepts the provider ID, but an autoscaler or another region's controller does not.",
            consequence: "If you run that tool, it may remove the node.",
            remedy: "if you do, replace the node, since a Node's provider ID cannot change; otherwise `audit --ignore provider-id-spelling` hides this",
            tags: &[JudgedByAudit],
        }
        ProviderIdUnknown "provider-id-unknown" {
            gravity: Warning,
            exceptions: &[(Blocking, "for a template"), (Note, "on Proxmox and KubeVirt")],
            means: "The provider ID cannot be established, so none is sent.",
            consequence: "Kubelet is given none, since a wrong one can never be changed.",
            remedy: "give it with --provider-id, or leave it to the controller with --provider-id none",
        }
        OperatorValueStands "operator-value-stands" {
            gravity: Warning,
            means: "Kubelet's own provider ID or node IP beats the option, or a setting such as `flannel-iface` or `cluster-cidr` does.",
            consequence: "The option given to kube-nodename has no effect.",
            remedy: "remove that setting; or keep it, and run `kube-nodename apply` with --node-ip none or --provider-id auto",
        }
        NodeIpMissing "node-ip-missing" {
            gravity: Blocking,
            exceptions: &[(Unsound, "for kubelet's own flag")],
            means: "The node IP is on no interface, or nothing matches `--node-ip`.",
            consequence: "With an IP that is on no interface, the Node gets no address at all.",
            remedy: "bring the address up, or change --node-ip",
            explains: &[NodeNoAddresses, NodeIpDiffers],
        }
        NodeIpUnset "node-ip-unset" {
            gravity: Note,
            exceptions: &[(Warning, "on Proxmox")],
            means: "An external controller is in use, and there is no node IP.",
            consequence: "Until then, logs and exec fail with `no preferred addresses found`.",
            remedy: "give --node-ip an address that the controller lists",
        }
        NodeIpv6 "node-ipv6" {
            gravity: Note,
            exceptions: &[(Warning, "while the Node is tainted")],
            means: "The controller must be told to list IPv6 addresses.",
            consequence: "The controller does not initialise a node whose IP it does not know.",
            remedy: "turn on IPv6 in the controller, or use --node-ip ipv4",
        }
        NodeIpv6Dropped "node-ipv6-dropped" {
            gravity: Note,
            means: "With only an IPv4 node IP, the Node loses its IPv6 address.",
            consequence: "The controller drops the Node's other addresses of that type.",
            remedy: "use --node-ip dual to keep both",
        }
        NodeIpUnlisted "node-ip-unlisted" {
            gravity: Note,
            exceptions: &[(Warning, "while the Node is tainted"), (Unsound, "if no setting would help")],
            means: "The controller does not list the node IP, or must be told about it.",
            consequence: "The controller does not initialise a node whose IP it does not know.",
            remedy: "give --node-ip an address that the controller lists, or leave the choice to it with --node-ip none",
            explains: &[NodeUninitialized],
        }
        NodeIpPublic "node-ip-public" {
            gravity: Note,
            means: "`--node-ip ipv4` found no private address.",
            consequence: "The cluster's own traffic to this node uses the public network.",
            remedy: "attach a private network before the node joins, or name the address with --node-ip SUBNET",
        }
        NodeIpKept "node-ip-kept" {
            gravity: Warning,
            exceptions: &[(Note, "at later starts")],
            means: "A joined k3s or RKE2 server with etcd keeps its address.",
            consequence: "A new address would stop its etcd member.",
            remedy: "drop --node-ip; to move the server, set `node-ip` in its own config.yaml, and follow the runbook for a changed address",
        }
    ]

    "DHCP and DNS" [
        DhcpDomain "dhcp-domain" {
            gravity: Note,
            means: "DHCP option 15 shapes the hostname.",
            consequence: "A name taken from the hostname changes with the DHCP options.",
            remedy: "nothing to do: the saved name does not follow DHCP",
        }
        DhcpHostname "dhcp-hostname" {
            gravity: Note,
            means: "DHCP option 12 gives the hostname.",
            consequence: "A name taken from the hostname changes with the DHCP options.",
            remedy: "nothing to do: the saved name does not follow DHCP",
        }
        DomainsFused "domains-fused" {
            gravity: Warning,
            means: "The OS ran several DHCP domains together.",
            consequence: "That hostname exists in neither domain.",
            remedy: "give the DHCP server's `domain-name` (option 15) one domain, and put the others in `domain-search`",
        }
        LeaseUnusable "lease-unusable" {
            gravity: Warning,
            exceptions: &[(Note, "if it needs root")],
            means: "A lease file cannot be parsed.",
            consequence: "The explanation may miss a domain.",
            remedy: "renew the lease, as with `networkctl renew` or `dhclient`, or remove the file if it is stale",
        }
        DnsUnresolved "dns-unresolved" {
            gravity: Note,
            means: "The name is not in DNS.",
            consequence: "Whatever dials this node by name fails.",
            remedy: "add a record, or prefer InternalIP in --kubelet-preferred-address-types",
        }
        DnsElsewhere "dns-elsewhere" {
            gravity: Warning,
            means: "The name resolves to another address.",
            consequence: "Whatever dials this node by name may reach another machine.",
            remedy: "correct the record, or prefer InternalIP in --kubelet-preferred-address-types",
        }
        DnsUnanswered "dns-unanswered" {
            gravity: Note,
            means: "DNS did not answer.",
            consequence: "Whether the name resolves is unknown.",
            remedy: "see resolv.conf, or give --dns-server",
        }
    ]

    "Kubelet" [
        KubeletFileIgnored "kubelet-file-ignored" {
            gravity: Warning,
            means: "One of kubelet's files, or a line of it, has no effect.",
            consequence: "Kubelet does not get what it says.",
            remedy: "correct the file, which must be UTF-8 with no byte-order mark, and run `systemctl daemon-reload`",
        }
        KubeletFileUnclear "kubelet-file-unclear" {
            gravity: Warning,
            exceptions: &[(Unsound, "on k3s and RKE2")],
            means: "We cannot tell what a file says, and add nothing that might overrule it.",
            consequence: "We add nothing that might overrule it.",
            remedy: "correct the file, and run `kube-nodename apply`",
        }
        InstallerAmbiguous "installer-ambiguous" {
            gravity: Warning,
            means: "Several installers are here, and nothing shows which one is in use.",
            consequence: "The name may be delivered to the wrong one.",
            remedy: "say which one runs here: `kube-nodename apply --installer NAME`",
        }
        InTreeProvider "in-tree-provider" {
            gravity: Note,
            means: "Kubelet's in-tree provider names the node.",
            consequence: "Kubelet ignores --hostname-override until it uses an external controller.",
            remedy: "nothing to do: the name is delivered once --cloud-provider=external is set",
        }
        UnitMissing "unit-missing" {
            gravity: Unsound,
            exceptions: &[(Warning, "before the join"), (Note, "with `--installer`, or if kubelet runs with the name")],
            means: "No unit that runs kubelet was found.",
            consequence: "The drop-in has no effect until there is one.",
            remedy: "install kubelet, or name its unit with `kube-nodename apply --unit NAME`",
            tags: &[Unprotected],
        }
        DropInMissing "drop-in-missing" {
            gravity: Unsound,
            exceptions: &[(Warning, "if the installer names the node")],
            means: "The drop-in is absent, incomplete, or runs a binary that is gone.",
            consequence: "At its next start kubelet gets no name from us, or does not start.",
            remedy: "run `kube-nodename apply`",
            tags: &[Unprotected, RepairedBy(Apply)],
            explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed, NotSaved],
        }
        DropInNotLoaded "drop-in-not-loaded" {
            gravity: Unsound,
            exceptions: &[(Warning, "if only a later change is not loaded")],
            means: "The files on disk are not what the running systemd has loaded.",
            consequence: "At its next start kubelet does not get what the files say.",
            remedy: "run `kube-nodename apply`, or `systemctl daemon-reload`",
            tags: &[Unprotected, RepairedBy(Apply)],
            explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed],
        }
        DropInOverridden "drop-in-overridden" {
            gravity: Unsound,
            means: "The drop-in is masked, or a later setting undoes it.",
            consequence: "Kubelet does not get the name.",
            remedy: "see `systemctl cat {unit}`, and let zzzz-kube-nodename.conf have the last word",
            tags: &[Unprotected],
            explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed, NotSaved],
        }
        DropInUnused "drop-in-unused" {
            gravity: Unsound,
            means: "`ExecStart` uses none of our variables, or does not split them.",
            consequence: "Kubelet does not get the name.",
            remedy: "end `ExecStart` with $KUBELET_EXTRA_ARGS, and run `systemctl daemon-reload`",
            tags: &[Unprotected],
            explains: &[RunningNameDiffers, RestartPending, WouldBeRenamed, NotSaved],
        }
        NotDelivered "not-delivered" {
            gravity: Unsound,
            exceptions: &[(Warning, "if the name is delivered")],
            means: "Only the hostname, or only the name, reaches this kubelet.",
            consequence: "Kubelet gets only what its installer gives it.",
            remedy: "run `kube-nodename apply --set-hostname` before installing",
            tags: &[Unprotected],
        }
        KubeletDisabled "kubelet-disabled" {
            gravity: Note,
            means: "This machine runs a control plane and no kubelet.",
            consequence: "It has no Node.",
            remedy: "nothing to do",
        }
        NamePinned "name-pinned" {
            gravity: Note,
            means: "Kubelet's unit has the name as a literal flag, and no variable for ours.",
            consequence: "That flag protects the name, so no drop-in is needed.",
            remedy: "nothing to do",
        }
        KubeletNotRunning "kubelet-not-running" {
            gravity: Unsound,
            exceptions: &[(Warning, "before the join, or on a root that is not running")],
            means: "Kubelet has no process, or its unit keeps restarting.",
            consequence: "The node runs no new pod, and its Node goes silent.",
            remedy: "read `journalctl -u {unit}`, end the cause, and run `systemctl restart {unit}`",
            tags: &[EndsByItself, NeedsRestart, RepairedBy(Restart), RestsOnNode, Outage],
            explains: &[NodeNotReady],
        }
        RunningNameDiffers "running-name-differs" {
            gravity: Unsound,
            means: "The running kubelet has another name, or its next start will.",
            consequence: "Kubelet is locked out now, or changes its name at the next start.",
            remedy: "run `kube-nodename apply`, then `systemctl restart {unit}`",
            tags: &[EndsByItself, NeedsRestart, RepairedBy(Restart), RestsOnNode, Outage],
            explains: &[NodeNotReady, NodeMissing],
        }
        RestartPending "restart-pending" {
            gravity: Warning,
            means: "The running kubelet lacks our provider ID or node IP.",
            consequence: "The Node may lack its provider ID or address.",
            remedy: "run `systemctl restart {unit}`",
            tags: &[NeedsRestart, RestsOnNode],
        }
    ]

    "The Node object" [
        GhostNode "ghost-node" {
            gravity: Unsound,
            means: "A Node is silent, and its machine reports under another name.",
            consequence: "The old Node stays NotReady for ever, and holds its pods and volumes.",
            remedy: "run `kubectl delete node NAME`, which loses its labels and taints",
            remedy_with_etcd: Some("do not run `kubectl delete node`, which would take this server out of etcd; give it its old name back with `node-name`, and restart it"),
            explains: &[NodeNotReady, NodeProviderIdMissing, NodeUninitialized, ReportOld],
        }
        NodeNotSeen "node-not-seen" {
            gravity: Warning,
            means: "The API server could not be asked.",
            consequence: "Nothing is known of its provider ID, addresses or state.",
            remedy: "give --kubeconfig FILE, or run `kubectl get node NAME -o json | kube-nodename check --node -`; --node none skips the Node",
            tags: &[JudgedByAudit],
        }
        NodeMissing "node-missing" {
            gravity: Unsound,
            means: "The cluster has no Node of this name.",
            consequence: "The cluster does not know this machine.",
            remedy: "run `kube-nodename repair --yes` on the node, so that kubelet registers it again; if it goes again, read the cloud controller's log",
            tags: &[JudgedByAudit, EndsByItself, NeedsRestart, RepairedBy(Restart), Outage],
        }
        NodeNameDiffers "node-name-differs" {
            gravity: Unsound,
            means: "The object given with `--node` is another node.",
            consequence: "That object is not this machine's Node.",
            remedy: "leave out --node, and `check` reads the right one",
            tags: &[ForeignNode, RestsOnNode],
        }
        NodeOtherMachine "node-other-machine" {
            gravity: Unsound,
            means: "The Node of this name is another machine's, or two machines work as it.",
            consequence: "Two machines would fight over one Node.",
            remedy: "leave that Node alone while its machine exists, and give the newcomer another name: `kube-nodename reset` lists the steps. Then run `systemctl restart {unit}` on the machine that stays",
            tags: &[ForeignNode, Outage],
        }
        NodeProviderIdMissing "node-provider-id-missing" {
            gravity: Unsound,
            means: "The Node has no provider ID.",
            consequence: "The controller can find this node by its name only.",
            remedy: "run `kube-nodename repair` on the node: kubelet sends it only when it creates the Node",
            tags: &[JudgedByAudit, RepairedBy(SetProviderId), UsualWhenNew],
            explains: &[ControllerCannotFind, WouldBeDeleted, NodeUninitialized],
        }
        NodeProviderIdWrong "node-provider-id-wrong" {
            gravity: Unsound,
            exceptions: &[(Warning, "with no controller")],
            means: "The Node's provider ID is malformed, another instance's, or for a controller that is off.",
            consequence: "The controller cannot find the instance, or deletes the Node once that other instance is gone.",
            remedy: "it cannot change: save the Node's labels and taints, which are lost with it; once no other machine runs as this Node, drain and delete it, then run `systemctl restart {unit}`",
            remedy_with_etcd: Some(KEEP_THE_MEMBER),
            tags: &[ForeignNode],
            explains: &[NodeUninitialized],
        }
        NodeProviderIdOther "node-provider-id-other" {
            gravity: Note,
            means: "The ID is for another controller, such as `k3s://`.",
            consequence: "Another controller looks after this Node. Kubelet would send our provider ID only to a new Node.",
            remedy: "nothing to do",
        }
        WouldBeDeleted "would-be-deleted" {
            gravity: Unsound,
            exceptions: &[(Warning, "if that is uncertain")],
            means: "The controller deletes such a Node once it is not Ready.",
            consequence: "That controller deletes such a Node as soon as it is not Ready.",
            remedy: "run `kube-nodename repair` on the node, which sets the provider ID",
            tags: &[JudgedByAudit, RepairedBy(SetProviderId), UsualWhenNew],
            explains: &[ControllerCannotFind],
        }
        DuplicateProviderId "duplicate-provider-id" {
            gravity: Unsound,
            means: "Two Nodes have one provider ID.",
            consequence: "The controller gives them one instance's addresses, and deletes them together.",
            remedy: "run `kube-nodename check` on each; a Node that is left over from a rename can be deleted, which loses its labels and taints",
            remedy_with_etcd: Some("run `kube-nodename check` on each, and delete neither: that would take the server out of etcd"),
            explains: &[DuplicateMachine, DuplicateAddress],
        }
        DuplicateMachine "duplicate-machine" {
            gravity: Warning,
            means: "Two Nodes report one machine UUID.",
            consequence: "One is left over from a rename, or the machines are clones.",
            remedy: "run `kube-nodename check` on each; a Node that is left over from a rename can be deleted, which loses its labels and taints",
            remedy_with_etcd: Some("run `kube-nodename check` on each, and delete neither: that would take the server out of etcd"),
            explains: &[DuplicateMachineId],
        }
        DuplicateMachineId "duplicate-machine-id" {
            gravity: Warning,
            means: "Two Nodes report one `/etc/machine-id`.",
            consequence: "They come from one image. DHCP may give them one address, and some network plugins one MAC address.",
            remedy: "on all but one, run `rm -f /etc/machine-id /var/lib/dbus/machine-id && systemd-machine-id-setup` and reboot; a DHCP address may change with it",
        }
        DuplicateAddress "duplicate-address" {
            gravity: Unsound,
            means: "Two Nodes have one internal address.",
            consequence: "Logs, exec and pod traffic can reach the wrong machine.",
            remedy: "give each its own address, as with `kube-nodename apply --node-ip SUBNET`",
        }
        NodeNoAddresses "node-no-addresses" {
            gravity: Unsound,
            means: "The Node has no IP address.",
            consequence: "Logs and exec fail with `no preferred addresses found`.",
            remedy: "run `kube-nodename repair` on the node: a new --node-ip has no effect until the Node's address list is cleared",
            tags: &[JudgedByAudit, EndsByItself, RepairedBy(ClearAddresses), UsualWhenNew],
        }
        NodeIpDiffers "node-ip-differs" {
            gravity: Unsound,
            exceptions: &[(Warning, "if it has the node IP, or there is none")],
            means: "The Node's address is not ours, or may be a virtual IP.",
            consequence: "Logs, exec and pod traffic can reach the wrong machine.",
            remedy: "give kubelet this machine's own address with `kube-nodename apply --node-ip SUBNET`, and restart it",
            tags: &[EndsByItself, RestsOnNode],
        }
        NodeLabelChanges "node-label-changes" {
            gravity: Warning,
            means: "Kubelet's next start changes `kubernetes.io/hostname`.",
            consequence: "Local volumes and selectors that name the old value stop matching.",
            remedy: "add the old value to kubelet's --node-labels before it restarts",
            tags: &[RestsOnNode],
        }
        NodeUninitialized "node-uninitialized" {
            gravity: Unsound,
            means: "The controller has not removed its taint, or has never worked on this Node.",
            consequence: "While it has the taint no ordinary pod is scheduled here, and without its labels none that asks for a zone.",
            remedy: "read the cloud controller's own log: usual causes include a missing --cluster-cidr or a malformed cloud config",
            tags: &[JudgedByAudit, EndsByItself, UsualWhenNew],
            explains: &[NodeNoAddresses],
        }
        NodeNotReady "node-not-ready" {
            gravity: Unsound,
            exceptions: &[(Warning, "while kubelet reports")],
            means: "The Node is not Ready.",
            consequence: "No new pod is scheduled here.",
            remedy: "read `journalctl -u {unit}` on the node",
            tags: &[JudgedByAudit, EndsByItself, RepairedBy(Restart), UsualWhenNew, Outage],
        }
        ReportUnused "report-unused" {
            gravity: Warning,
            means: "A report cannot be read, or is about an earlier Node, another machine or another boot.",
            consequence: "The audit has only the cluster's view of that node.",
            remedy: "run `kube-nodename check --publish` on the node; the chart's pod does so within ten minutes",
        }
        ReportOld "report-old" {
            gravity: Warning,
            means: "A report is more than three hours old.",
            consequence: "It may no longer be true.",
            remedy: "see that the chart's pod or the timer runs there, or run `kube-nodename check --publish` on the node",
        }
        NoNodes "no-nodes" {
            gravity: Unsound,
            means: "`audit` was given no Node, or none that was asked for.",
            consequence: "Nothing was judged. Kubectl prints an empty list when it is refused.",
            remedy: "see that `kubectl get nodes` lists them, with the same names and selector",
        }
        ProtectionRequired "protection-required" {
            gravity: Unsound,
            means: "Under `--require-protected`, a Node is unprotected or has no current report.",
            consequence: "Its name may change at kubelet's next start.",
            remedy: "act on those Nodes' findings, install the chart with `mode=protect`, or leave out Windows and virtual Nodes with --selector",
        }
        ListIncomplete "list-incomplete" {
            gravity: Unsound,
            means: "The file holds only a page of the Nodes.",
            consequence: "The other Nodes were not judged.",
            remedy: "give it the output of `kubectl get nodes -o json`",
        }
        NotPublished "not-published" {
            gravity: Fatal,
            means: "`check --publish` could not write on this machine's Node.",
            consequence: "`audit` will show this node's protection as unknown.",
            remedy: "run `kube-nodename check` on the node, and act on what it says of the Node",
        }
        ClusterUnreachable "cluster-unreachable" {
            gravity: Fatal,
            means: "`audit` could not list the Nodes, or `repair` could not read or patch one.",
            consequence: "The cluster was not read or changed.",
            remedy: "see that `kubectl get nodes` works with the same kubeconfig",
        }
    ]

    "Refusals" [
        StepUnproven "step-unproven" {
            gravity: Fatal,
            means: "`repair` cannot prove that a step is safe.",
            consequence: "Without that proof the step could harm a node, so it is left to you.",
            remedy: "supply what is missing, and run `kube-nodename repair` again",
        }
        ResetRefused "reset-refused" {
            gravity: Fatal,
            means: "`reset` was run on a node that still has kubelet's certificate.",
            consequence: "Kubelet would be locked out under a new name.",
            remedy: "take the node out of its cluster first, as with `kubeadm reset`",
        }
    ]
}
