//! One suite for every store and one for every queue. The servers come from `tests/with-servers`.

/// Makes a test of each check, for each implementation.
macro_rules! suite {
    ([$($implementation:ident),*], $checks:tt) => {
        $(suite!($implementation, $checks);)*
    };
    ($implementation:ident, [$($check:ident,)*]) => {
        mod $implementation {
            $(#[test]
            fn $check() {
                super::$implementation(super::$check)
            })*
        }
    };
}

mod queue;
mod store;

/// A variable that names a test server. Without it the test fails: it never passes by being skipped.
fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set: use tests/run, or put tests/with-servers before the command")
    })
}
