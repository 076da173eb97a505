//! Downloads ranges of a file from all its mirrors at once, and hands them out in order.
//!
//! A free connection takes the first range that nobody has, so a faster mirror carries more. When the range that the
//! reader waits for is overdue, an idle connection of another mirror fetches it too. If that one wins, the first
//! mirror is dropped as slow.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use tracing::{Span, warn};

use super::file::{Connection, RemoteFile};

/// The dump site allows three connections from one address.
pub(crate) const CONNECTIONS: usize = 3;
/// A range is overdue when it has taken this many times as long as the idle mirror's last range did, plus the slack.
const OVERDUE_FACTOR: u32 = 4;
const OVERDUE_SLACK: Duration = Duration::from_secs(1);
/// After a stop, the ranges that are under way get this long to arrive, so that they need not be fetched again.
const GRACE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// How far a download runs ahead of its reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// A range for each connection, and more with more mirrors, whose speeds may differ.
    Ahead,
    /// Only the range that is being read, for a reader that may stop at any byte.
    OnDemand,
}

/// An iterator over the ranges' bytes. Its connections close when it is dropped.
pub(crate) struct Download {
    shared: Arc<Shared>,
    stopped_at: Option<Instant>,
}

struct Shared {
    mirrors: Vec<RemoteFile>,
    ranges: Vec<Range<u64>>,
    pace: Pace,
    stop: Arc<AtomicBool>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// Each mirror's health, and how long its last range took.
    health: Vec<Health>,
    last_took: Vec<Duration>,
    /// The range that the reader gets next, and whether it is waiting for that.
    next: usize,
    is_waiting: bool,
    taken: BTreeMap<usize, Taken>,
    /// Why the last mirror failed.
    error: Option<anyhow::Error>,
    is_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    InUse,
    /// The mirror is used again only if all others fail.
    SetAside,
    Failed,
}

enum Taken {
    UnderWay { mirror: usize, since: Instant, has_rival: bool },
    Arrived(Vec<u8>),
}

impl Download {
    /// Starts the connections. Once `stop` is set no further range is begun, and the reader gets an error after the
    /// ranges that were.
    pub(crate) fn start(
        mirrors: &[RemoteFile],
        ranges: Vec<Range<u64>>,
        pace: Pace,
        stop: Arc<AtomicBool>,
    ) -> Download {
        let has_choice = !mirrors.iter().all(RemoteFile::is_set_aside);
        let health =
            |file: &RemoteFile| if has_choice && file.is_set_aside() { Health::SetAside } else { Health::InUse };
        let state = Mutex::new(State {
            health: mirrors.iter().map(health).collect(),
            last_took: vec![OVERDUE_SLACK; mirrors.len()],
            next: 0,
            is_waiting: false,
            taken: BTreeMap::new(),
            error: None,
            is_closed: false,
        });
        let shared = Arc::new(Shared { mirrors: mirrors.to_vec(), ranges, pace, stop, state, changed: Condvar::new() });
        for (mirror, file) in mirrors.iter().enumerate() {
            for _ in 0..if file.serves_ranges && pace == Pace::Ahead { CONNECTIONS } else { 1 } {
                let shared = shared.clone();
                let span = Span::current();
                std::thread::spawn(move || span.in_scope(|| shared.connect(mirror)));
            }
        }
        Download { shared, stopped_at: None }
    }
}

impl Iterator for Download {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Result<Bytes>> {
        let mut state = self.shared.lock();
        let index = Some(state.next).filter(|&index| index < self.shared.ranges.len())?;
        state.is_waiting = true;
        self.shared.changed.notify_all();
        loop {
            let is_stopped = self.shared.stop.load(Relaxed);
            let has_failed = state.in_use() == 0;
            match state.taken.get_mut(&index) {
                Some(Taken::Arrived(bytes)) => {
                    let bytes = std::mem::take(bytes);
                    state.taken.remove(&index);
                    state.next = index + 1;
                    state.is_waiting = false;
                    self.shared.changed.notify_all();
                    return Some(Ok(bytes.into()));
                }
                Some(_) if !is_stopped || self.stopped_at.get_or_insert_with(Instant::now).elapsed() < GRACE => {}
                _ if is_stopped || has_failed => {
                    return Some(Err(state.error.take().unwrap_or_else(|| anyhow!("the download was stopped"))));
                }
                _ => {}
            }
            state = self.shared.wait(state);
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.shared.lock().is_closed = true;
        self.shared.changed.notify_all();
    }
}

impl State {
    fn in_use(&self) -> usize {
        self.health.iter().filter(|&&health| health == Health::InUse).count()
    }

    fn is_wanted(&self, mirror: usize, index: usize) -> bool {
        let has_arrived = index < self.next || matches!(self.taken.get(&index), Some(Taken::Arrived(_)));
        !self.is_closed && !has_arrived && self.health[mirror] != Health::SetAside
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits only briefly, because nothing signals that a range is overdue or that `stop` is set.
    fn wait<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.changed.wait_timeout(state, LOOK_EVERY).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Fetches ranges over one connection, until the download ends or the mirror fails.
    fn connect(&self, mirror: usize) {
        let mut connection = Connection::new(&self.mirrors[mirror]);
        while let Some(index) = self.take_range(mirror) {
            let began = Instant::now();
            let result = connection.read(self.ranges[index].clone(), || self.lock().is_wanted(mirror, index));
            let mut state = self.lock();
            match result {
                _ if !state.is_wanted(mirror, index) => give_back(&mut state, mirror, index),
                Ok(None) => give_back(&mut state, mirror, index),
                Ok(Some(bytes)) => {
                    state.last_took[mirror] = began.elapsed();
                    self.deliver(&mut state, mirror, index, bytes);
                }
                Err(error) => {
                    give_back(&mut state, mirror, index);
                    drop_failed(&mut state, mirror, error);
                }
            }
            self.changed.notify_all();
        }
    }

    fn take_range(&self, mirror: usize) -> Option<usize> {
        let mut state = self.lock();
        while !state.is_closed && !self.stop.load(Relaxed) && state.health[mirror] != Health::Failed {
            if state.health[mirror] == Health::InUse {
                let ahead = if self.pace == Pace::Ahead {
                    2 * CONNECTIONS * state.in_use() - 2
                } else {
                    state.is_waiting.into()
                };
                let next = state.next;
                let patience = OVERDUE_FACTOR * state.last_took[mirror] + OVERDUE_SLACK;
                if let Some(index) =
                    (next..self.ranges.len().min(next + ahead)).find(|index| !state.taken.contains_key(index))
                {
                    state.taken.insert(index, Taken::UnderWay { mirror, since: Instant::now(), has_rival: false });
                    return Some(index);
                }
                if let Some(Taken::UnderWay { mirror: other, since, has_rival: has_rival @ false }) =
                    state.taken.get_mut(&next)
                    && *other != mirror
                    && since.elapsed() > patience
                {
                    *has_rival = true;
                    return Some(next);
                }
            }
            state = self.wait(state);
        }
        None
    }

    fn deliver(&self, state: &mut State, mirror: usize, index: usize, bytes: Vec<u8>) {
        if let Some(Taken::UnderWay { mirror: loser, has_rival: true, .. }) =
            state.taken.insert(index, Taken::Arrived(bytes))
            && loser != mirror
            && state.health[mirror] == Health::InUse
        {
            if state.health[loser] == Health::InUse {
                self.mirrors[loser].set_aside("is slow or silent");
                state.health[loser] = Health::SetAside;
            }
            state.taken.retain(|_, taken| !matches!(taken, Taken::UnderWay { mirror, .. } if *mirror == loser));
        }
    }
}

/// Lets another connection have a range.
fn give_back(state: &mut State, mirror: usize, index: usize) {
    match state.taken.get_mut(&index) {
        Some(Taken::UnderWay { mirror: owner, .. }) if *owner == mirror => _ = state.taken.remove(&index),
        Some(Taken::UnderWay { has_rival, .. }) => *has_rival = false,
        _ => {}
    }
}

fn drop_failed(state: &mut State, mirror: usize, error: anyhow::Error) {
    if std::mem::replace(&mut state.health[mirror], Health::Failed) == Health::Failed {
        return;
    }
    if state.in_use() == 0 {
        state
            .health
            .iter_mut()
            .filter(|health| **health == Health::SetAside)
            .for_each(|health| *health = Health::InUse);
    }
    match state.in_use() {
        0 => state.error = Some(error),
        _ => warn!("{error:#}; going on without this mirror"),
    }
}
