//! Runs the real binary in scratch roots, against servers on loopback.

#[path = "../support/mod.rs"]
mod support;

mod aws;
mod check;
mod clones;
mod delivery;
mod dhcp;
mod disk_faults;
mod existing;
mod explain;
mod formats;
mod generate;
mod harness;
mod host;
mod network_faults;
mod openstack;
mod options;
mod release;
mod remove;
