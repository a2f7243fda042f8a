//! What the machine says about itself: DMI, DHCP, interfaces, certificates, processes and systemd's
//! files.

pub mod child;
pub mod contain;
pub mod credentials;
pub mod dhcp;
pub mod health;
pub mod interfaces;
pub mod kubelet;
pub mod machine;
mod networkd;
pub mod pod;
pub mod process;
pub mod resolver;
mod static_pods;
pub mod systemd;
