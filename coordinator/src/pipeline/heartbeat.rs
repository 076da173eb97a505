//! Shows that a coordinator is alive.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use wikiparq_backend::process_name;
use wikiparq_proto::{Heartbeat, checksummed, now_ms};
use wikiparq_release::Release;

const HEARTBEAT_EVERY: Duration = Duration::from_secs(3);

/// Runs `work` while telling `status` and `prune` that a coordinator is alive.
pub(super) fn with_heartbeat<T>(release: &Release, lacks_workers: &AtomicBool, work: impl FnOnce() -> T) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let path = release.layout.heartbeat();
    let since_ms = now_ms();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            // A release that has been deleted must not come back as a heartbeat.
            while release.store.size(&release.layout.plan()).is_ok() || release.plan().is_err() {
                let lacks_workers = Some(lacks_workers.load(Relaxed));
                let beat = checksummed::encode(&Heartbeat {
                    coordinator: process_name(),
                    at_ms: now_ms(),
                    since_ms,
                    lacks_workers,
                });
                // A busy disk may take longer to flush than a heartbeat lasts.
                _ = release.draft_of(&path, &beat).and_then(|draft| release.store.commit_unflushed(draft));
                if ended.recv_timeout(HEARTBEAT_EVERY) != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
            _ = release.delete(&[path]);
        });
        let _alive = alive;
        work()
    })
}
