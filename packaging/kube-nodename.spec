# Built by make-packages, from the same tree as the .deb.
%global __os_install_post %{nil}
%global _build_id_links none

Name: kube-nodename
Version: %{our_version}
Release: %{our_revision}
Summary: Picks a Kubernetes node's name, keeps it, and hands it to kubelet
License: Apache-2.0
AutoReqProv: no
Recommends: ca-certificates

%description
It runs just before kubelet, on a cloud or on none, and never renames a joined node.

%install
cp -a %{tree}/. %{buildroot}

%post
if [ "$1" = 1 ]; then step=install; else step=upgrade; fi
/usr/share/kube-nodename/package-hook "$step"

%preun
[ "$1" != 0 ] || /usr/share/kube-nodename/package-hook remove

%files
/usr/bin/kube-nodename
/usr/bin/kubectl-nodename
/usr/bin/kubectl_complete-nodename
/usr/lib/systemd/system/kube-nodename*
/usr/share/kube-nodename
/usr/share/doc/kube-nodename
/usr/share/man/man1/kube-nodename.1.gz
/usr/share/bash-completion/completions/kube-nodename
/usr/share/zsh/site-functions/_kube-nodename
/usr/share/fish/vendor_completions.d/kube-nodename.fish
