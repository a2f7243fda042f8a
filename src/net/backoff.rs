//! The retry policies. `benches/fleet.rs` simulates a fleet with this same file.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Policy {
    /// The limit of one attempt. It doubles when an attempt runs into it, so a slow service still
    /// gets through.
    pub attempt: Duration,
    /// The pauses after a passing fault.
    pub passing: Backoff,
    /// The pauses after the service asked us to slow down.
    pub throttled: Backoff,
}

pub const fn policy(attempt_ms: u64, passing_ms: [u64; 2], throttled_ms: [u64; 2]) -> Policy {
    Policy {
        attempt: Duration::from_millis(attempt_ms),
        passing: Backoff::between(passing_ms),
        throttled: Backoff::between(throttled_ms),
    }
}

/// Served by the instance's own host, so asking often costs nobody else.
pub const HOST_METADATA: Policy = policy(1000, [10, 80], [100, 2000]);
/// Served for the whole cloud, and often slow.
pub const SHARED_METADATA: Policy = policy(2000, [10, 200], [200, 5000]);
/// The whole account shares its rate limit. Longer pauses would save more calls, and hold up a
/// fleet of a few hundred.
#[cfg_attr(not(feature = "ec2-api"), allow(dead_code))]
pub const EC2_API: Policy = policy(2000, [100, 2000], [4000, 30_000]);

/// Pauses that double up to a limit. Each is drawn from the upper half of its range, so that
/// machines which failed together do not return together.
#[derive(Clone, Copy)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub const fn between([first_ms, longest_ms]: [u64; 2]) -> Self {
        Self { next: Duration::from_millis(first_ms), longest: Duration::from_millis(longest_ms) }
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }
}
