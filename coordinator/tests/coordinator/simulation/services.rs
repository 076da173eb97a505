//! A store and a broker in memory, with every fault that their contracts allow.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::{Buf, Bytes};
use wikiparq_backend::queue::{DELIVERY_LIMIT, Delivery, Depth, Envelope, Queue};
use wikiparq_backend::store::{Draft, Store};

use super::weather::{Fault, Weather};

pub(super) type Files = BTreeMap<String, Bytes>;

/// All that outlives a process.
pub(super) struct World {
    pub(super) weather: Weather,
    pub(super) files: Files,
    pub(super) late_writes: Vec<(String, Bytes)>,
    /// The queued jobs, each with the number of its next delivery.
    pub(super) jobs: VecDeque<(Envelope, u32)>,
    dead_letters: Vec<Envelope>,
    replies: BTreeMap<String, VecDeque<Vec<u8>>>,
}

/// One process's connection to the world.
#[derive(Clone)]
pub(super) struct Services {
    world: Arc<Mutex<World>>,
    invocation: String,
}

impl Services {
    pub(super) fn new(weather: Weather, files: Files) -> Services {
        let (late_writes, jobs, dead_letters, replies) = Default::default();
        let world = World { weather, files, late_writes, jobs, dead_letters, replies };
        Services { world: Arc::new(Mutex::new(world)), invocation: String::new() }
    }

    pub(super) fn for_invocation(&self, invocation: &str) -> Services {
        Services { world: self.world.clone(), invocation: invocation.to_owned() }
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The world, unless the call fails.
    fn call(&self) -> io::Result<MutexGuard<'_, World>> {
        let mut world = self.world();
        world.weather.call().map(|()| world)
    }

    fn deliver(&self, envelope: Envelope, attempt: u32) -> Box<dyn Delivery> {
        Box::new(Held { services: self.clone(), envelope, attempt, is_acknowledged: false })
    }
}

impl Store for Services {
    fn read(&self, path: &str) -> io::Result<Bytes> {
        self.call()?.files.get(path).cloned().ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, path))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> io::Result<Bytes> {
        let file = self.read(path)?;
        Ok(file.slice_ref(file.get(range.start as usize..range.end as usize).ok_or(io::ErrorKind::UnexpectedEof)?))
    }

    fn stream(&self, path: &str, size: u64, likely: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.read_range(path, likely.start..size)?.reader()))
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        Ok(self.read(path)?.len() as u64)
    }

    fn draft(&self, path: &str, _: &str) -> Box<dyn Draft> {
        Box::new(Upload { services: self.clone(), path: path.to_owned(), bytes: Vec::new() })
    }

    fn commit(&self, drafts: Vec<Box<dyn Draft>>) -> io::Result<()> {
        drafts.into_iter().try_for_each(Draft::make_visible)?;
        // The answer may be lost too.
        self.call().map(drop)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let world = self.call()?;
        let inside = world.files.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
        Ok(inside.map(|(path, bytes)| (path.clone(), bytes.len() as u64)).collect())
    }

    fn folders(&self, _: &str) -> io::Result<Vec<String>> {
        unreachable!("a release lists no folders")
    }

    fn delete(&self, paths: &[String]) -> io::Result<()> {
        // Callers may list them in the order of a hash map, which would not replay.
        let mut paths = paths.to_vec();
        paths.sort_unstable();
        paths.iter().try_for_each(|path| self.call().map(|mut world| _ = world.files.remove(path)))
    }
}

struct Upload {
    services: Services,
    path: String,
    bytes: Vec<u8>,
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Upload {
    fn make_visible(self: Box<Self>) -> io::Result<()> {
        let mut world = self.services.world();
        let result = world.weather.call();
        if result.is_ok() {
            world.files.insert(self.path, self.bytes.into());
        } else if world.weather.strikes(Fault::LateWrite) {
            world.late_writes.push((self.path, self.bytes.into()));
        }
        result
    }
}

/// Puts a message into a queue never, once or twice, and anywhere.
fn send<T: Clone>(weather: &mut Weather, queue: &mut VecDeque<T>, message: T) {
    if weather.strikes(Fault::DuplicateMessage) {
        queue.push_back(message.clone());
    }
    if !weather.strikes(Fault::LostMessage) {
        let first = if weather.strikes(Fault::Reordering) { 0 } else { queue.len() };
        queue.insert(weather.rng.usize(first..=queue.len()), message);
    }
}

impl Queue for Services {
    fn send(&self, _: u32, envelopes: Vec<Envelope>) -> io::Result<()> {
        for envelope in envelopes {
            let World { weather, jobs, .. } = &mut *self.call()?;
            send(weather, jobs, (envelope, 1));
        }
        Ok(())
    }

    fn subscribe(&self, _: u16) {}

    fn unsubscribe(&self) {}

    fn take(&self, _: Duration) -> Option<Box<dyn Delivery>> {
        let mut world = self.world();
        let (envelope, attempt) = world.jobs.pop_front()?;
        if attempt > DELIVERY_LIMIT + 1 || world.weather.strikes(Fault::DeadLetter) {
            world.dead_letters.push(envelope);
            return None;
        }
        Some(self.deliver(envelope, attempt))
    }

    fn dead_letters(&self) -> io::Result<Vec<Box<dyn Delivery>>> {
        let letters = std::mem::take(&mut self.call()?.dead_letters);
        Ok(letters.into_iter().map(|letter| self.deliver(letter, DELIVERY_LIMIT + 1)).collect())
    }

    fn listen(&self, invocation: &str) -> io::Result<()> {
        self.call()?.replies.entry(invocation.to_owned()).or_default();
        Ok(())
    }

    fn reply(&self, invocation: &str, body: Vec<u8>) -> io::Result<()> {
        let World { weather, replies, .. } = &mut *self.call()?;
        if let Some(queue) = replies.get_mut(invocation) {
            send(weather, queue, body);
        }
        Ok(())
    }

    /// Returns only some of the replies, as if the others were still on their way.
    fn replies(&self, _: Duration) -> Vec<Vec<u8>> {
        let World { weather, replies, .. } = &mut *self.world();
        let queue = replies.get_mut(&self.invocation).expect("it listens");
        queue.drain(..weather.rng.usize(..=queue.len())).collect()
    }

    fn depth(&self) -> io::Result<Depth> {
        Ok(Depth { ready: self.call()?.jobs.len() as u32, workers: 1 })
    }
}

/// A job that goes back into the queue unless it is acknowledged.
struct Held {
    services: Services,
    envelope: Envelope,
    attempt: u32,
    is_acknowledged: bool,
}

impl Delivery for Held {
    fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    fn attempt(&self) -> u32 {
        self.attempt
    }

    fn acknowledge(mut self: Box<Self>) {
        self.is_acknowledged = self.services.call().is_ok();
    }

    fn retry(self: Box<Self>) {}
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.is_acknowledged {
            self.services.world().jobs.push_back((self.envelope.clone(), self.attempt + 1));
        }
    }
}
