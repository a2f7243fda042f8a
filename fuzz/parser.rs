//! Fuzzes the parser that `PARSER` names.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<String> =
    LazyLock::new(|| std::env::var("PARSER").expect("PARSER names a folder in seeds/"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kube_nodename::fuzz::parse(&PARSER, bytes));
