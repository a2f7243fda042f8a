//! Runs the real binary in scratch roots, against servers on loopback.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "cluster")]
mod agent;
mod audit;
mod aws;
mod check;
mod clones;
mod codes;
mod console;
mod contract;
mod controllers;
mod delivery;
mod dhcp;
mod disk_faults;
mod down;
mod existing;
mod explain;
#[cfg(feature = "cluster")]
mod fleet;
mod foreign_files;
mod formats;
#[cfg(feature = "cluster")]
mod gate;
mod generate;
mod harness;
mod host;
mod installers;
mod joined;
#[cfg(feature = "cluster")]
mod life;
mod network_faults;
mod on_demand;
mod openstack;
mod options;
#[cfg(feature = "cluster")]
mod own_node;
mod platforms;
#[cfg(feature = "cluster")]
mod publish;
mod rancher;
mod rejoin;
mod release;
#[cfg(feature = "cluster")]
mod remote;
mod remove;
#[cfg(feature = "cluster")]
mod repair;
#[cfg(feature = "cluster")]
mod restores;
mod secrets;
#[cfg(feature = "cluster")]
mod twin;
mod units;
mod unneeded;
#[cfg(feature = "cluster")]
mod verdicts;
