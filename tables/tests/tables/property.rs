//! Runs a property with proptest, which shrinks a failing input before it reports it.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// The seed is fixed, so the cases are always the same. `PROPTEST_RNG_SEED` chooses others.
fn runner(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let rng_seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(0) } else { config.rng_seed };
    TestRunner::new(Config { rng_seed, ..config })
}

#[track_caller]
pub(crate) fn for_all<S: Strategy>(cases: u32, inputs: S, property: impl Fn(S::Value)) {
    let result = runner(cases).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

/// Endless values, for an input that is too large to shrink.
pub(crate) fn samples<S: Strategy>(strategy: S) -> impl Iterator<Item = S::Value> {
    let mut runner = runner(1);
    std::iter::repeat_with(move || strategy.new_tree(&mut runner).unwrap().current())
}
