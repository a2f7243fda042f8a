//! A simulated machine and cloud on loopback, shared by the tests, the demo and the benchmark.
#![allow(dead_code, reason = "each user needs a part")]

pub mod aws;
pub mod cloud;
pub mod cluster;
pub mod dns;
pub mod http;
pub mod installer;
pub mod machine;
