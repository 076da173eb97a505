//! Runs blocking calls on several threads, so that their waits overlap.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Maps `items` on up to `threads` threads, and keeps their order. After an error no further item is begun.
pub fn in_parallel<T: Send, R: Send, E: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    map: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let items: Vec<T> = items.into_iter().collect();
    let threads = threads.min(items.len());
    if threads <= 1 {
        return items.into_iter().map(map).collect();
    }
    let queue = Mutex::new(items.into_iter().enumerate());
    let failed = AtomicBool::new(false);
    let next = || queue.lock().ok()?.next().filter(|_| !failed.load(Relaxed));
    let work = || -> Vec<_> {
        let mapped = std::iter::from_fn(next).map(|(index, item)| (index, map(item)));
        mapped.inspect(|(_, result)| _ = failed.fetch_or(result.is_err(), Relaxed)).collect()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        helpers
            .into_iter()
            .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
