//! Units, read from their files as systemd reads them. That works under `--root`, inside a starting
//! unit, and without D-Bus. Only `manager` talks to the running systemd.

pub mod command;
pub mod environment;
pub mod journal;
pub mod manager;
pub mod syntax;
pub mod unit;
