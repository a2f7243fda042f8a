//! The metadata client, retries and DNS.

pub mod backoff;
pub mod dns;
pub mod http;
pub mod metadata;
pub mod retry;
