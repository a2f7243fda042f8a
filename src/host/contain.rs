//! A fence around the libraries that parse disk images, DHCP packets and kubeconfigs, some of which
//! panic on damaged input.

use std::{cell::Cell, panic, panic::AssertUnwindSafe, sync::Once};

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a parser, and turns its panic into an error.
pub fn contain<T>(parse: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CONTAINED.get() {
                report(info);
            }
        }));
    });
    CONTAINED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    CONTAINED.set(false);
    result.unwrap_or_else(|_| Err("its structure is damaged".into()))
}
