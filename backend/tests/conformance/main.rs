//! One suite for every store and one for every queue. The servers come from `tests/support/with-servers`.

/// Makes two tests of each check: one in this process, and one on a server, which `cargo test` alone leaves out.
macro_rules! suite {
    ([$in_process:ident, $on_server:ident], [$($check:ident,)*]) => {
        mod $in_process {
            $(#[test]
            fn $check() {
                super::$in_process(super::$check)
            })*
        }
        mod $on_server {
            $(#[test]
            #[ignore = "it needs a server, which tests/run starts"]
            fn $check() {
                super::$on_server(super::$check)
            })*
        }
    };
}

mod queue;
mod store;

/// Reads the variable that names a test server. Without it the test fails: it never passes by being skipped.
fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set: use tests/run, or put tests/support/with-servers before the command")
    })
}
