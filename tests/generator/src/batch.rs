//! A batch is one shard's entities in a range of pages. It is the unit of work, and of making bytes again.

use std::io;
use std::ops::Range;
use std::sync::mpsc::sync_channel;

use crc32fast::Hasher;
use flate2::{Compress, Compression, FlushCompress};

use crate::counts::Sets;
use crate::entity;
use crate::world::World;

pub const SEPARATOR: &[u8] = b",\n";
const ROUGH_BATCH_BYTES: u64 = 1_000_000;
const WAITING_PER_THREAD: usize = 4;
/// The fastest level that builds Huffman codes for its data, as the official file does.
const LEVEL: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Plain,
    Gzip,
}

pub struct Batch {
    pub number: u64,
    pub shard: u64,
    pub oldness: f64,
    pub rows: Sets,
    pub json_bytes: u64,
    /// Of the text, for gzip only.
    pub crc: Hasher,
    /// Lines with separators between them. For gzip, deflate blocks that can stand anywhere in a member.
    pub bytes: Vec<u8>,
}

fn pages_per_batch(world: &World) -> u64 {
    ROUGH_BATCH_BYTES / world.shape.rough_line_bytes() * world.shards
}

fn batches_per_shard(world: &World) -> u64 {
    world.pages.count.div_ceil(pages_per_batch(world))
}

fn shard_and_pages(world: &World, number: u64) -> (u64, Range<u64>) {
    let start = number % batches_per_shard(world) * pages_per_batch(world);
    (number / batches_per_shard(world), start..world.pages.count.min(start + pages_per_batch(world)))
}

impl Batch {
    pub fn make(world: &World, encoding: Encoding, number: u64) -> Self {
        let (shard, pages) = shard_and_pages(world, number);
        let oldness = world.pages.oldness(pages.start);
        let (mut text, mut rows) = (Vec::with_capacity(2 * ROUGH_BATCH_BYTES as usize), Sets::default());
        for page in pages.filter(|&page| world.shard_of(page) == shard) {
            if !text.is_empty() {
                text.extend_from_slice(SEPARATOR);
            }
            entity::write(world, page, &mut text, &mut rows);
        }
        let (json_bytes, mut crc) = (text.len() as u64, Hasher::new());
        let bytes = match encoding {
            Encoding::Plain => text,
            Encoding::Gzip => {
                crc.update(&text);
                deflate(&text)
            }
        };
        Self { number, shard, oldness, rows, json_bytes, crc, bytes }
    }
}

/// A flush ends the blocks on a whole byte, and marks none of them as the last.
fn deflate(text: &[u8]) -> Vec<u8> {
    // Room for text that does not shrink, so that one call is enough.
    let mut blocks = Vec::with_capacity(text.len() + text.len() / 8 + 64);
    let mut compressor = Compress::new(Compression::new(LEVEL), false);
    compressor.compress_vec(text, &mut blocks, FlushCompress::Sync).expect("any bytes can be compressed");
    assert!(compressor.total_in() == text.len() as u64 && blocks.len() < blocks.capacity());
    blocks
}

/// Makes all batches on some threads, and hands over in order those that have entities.
pub fn for_each(
    world: &World,
    encoding: Encoding,
    threads: usize,
    mut take: impl FnMut(Batch) -> io::Result<()>,
) -> io::Result<()> {
    let count = batches_per_shard(world) * world.shards;
    std::thread::scope(|scope| {
        let spawn = |first: usize| {
            let (sender, receiver) = sync_channel(WAITING_PER_THREAD);
            let mut numbers = (first as u64..count).step_by(threads);
            scope.spawn(move || numbers.try_for_each(|number| sender.send(Batch::make(world, encoding, number)).ok()));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(spawn).collect();
        let batches = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
        batches.filter(|batch| batch.json_bytes > 0).try_for_each(&mut take)
    })
}
