//! Runs a property on many seeds. A simulation draws as it goes, so it has no input to shrink.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;

/// Checks the seeds below `count` on every core or, if `WIKIPARQ_SEED` is set, only that one.
pub(crate) fn for_each_seed(count: u64, property: impl Fn(&mut Rng) + Sync) {
    if let Ok(seed) = std::env::var("WIKIPARQ_SEED") {
        return property(&mut Rng::with_seed(seed.parse().expect("WIKIPARQ_SEED must be a number")));
    }
    let next = AtomicU64::new(0);
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(seed)))).is_err();
    let first_failure = || (0..).map(|_| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < count).find(fails);
    let failed = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(first_failure)).collect();
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).min()
    });
    if let Some(seed) = failed {
        panic!("seed {seed} failed: replay it with WIKIPARQ_SEED={seed}");
    }
}
