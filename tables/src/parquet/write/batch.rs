//! Finds the values of a few rows, column by column, while those rows are still in the processor's cache.

use itertools::izip;
use wikiparq_proto::schema::{Kind, TEXT_ELEMENT};

use super::column::Column;
use super::levels::Entry;
use crate::rows::packed::wire;
use crate::rows::tree::{NODES, ROOT, Tree};
use crate::rows::{Bundle, Packer};

/// The rows of the open page, of which only the last few are still held whole.
pub(super) struct Batch {
    pub(super) tree: Tree,
    id_node: usize,
    key_node: Option<usize>,
    /// The key, then each bundle's id and rows.
    packed: Packer,
    /// By node, the values in `packed`: which of the parent's entries each is in, and where its tag is.
    found: Box<[Vec<(u32, u32)>; NODES]>,
    /// By node, how many values the page has so far. For the root, how many rows have ended.
    counts: Box<[u32; NODES]>,
    /// By node, the page's values from the batches that have ended.
    pub(super) entries: Vec<Vec<Entry>>,
}

impl Batch {
    pub(super) fn new(tree: Tree) -> Batch {
        let node_of = |wanted: fn(Kind) -> bool| tree.nodes.iter().position(|node| wanted(node.kind));
        Batch {
            id_node: node_of(|kind| matches!(kind, Kind::Id)).expect("every table has a sort column"),
            key_node: node_of(|kind| matches!(kind, Kind::Key)),
            packed: Packer::default(),
            found: Box::new([const { Vec::new() }; NODES]),
            counts: Box::new([0; NODES]),
            entries: vec![Vec::new(); tree.nodes.len()],
            tree,
        }
    }

    pub(super) fn sort_column(&self) -> &'static str {
        self.tree.nodes[self.id_node].name
    }

    #[inline(always)]
    pub(super) fn page_rows(&self) -> usize {
        self.counts[ROOT] as usize
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: &str, bundle: Bundle) {
        let Batch { tree, packed, found, counts, .. } = self;
        if packed.len() == 0 {
            packed.text(&TEXT_ELEMENT, key.as_bytes());
        }
        let first_row = counts[ROOT];
        let id_at = packed.len() as u32;
        packed.text(&TEXT_ELEMENT, bundle.id);
        let start = packed.len();
        packed.bytes.extend_from_slice(bundle.packed);
        tree.walk(
            &packed.bytes,
            start,
            #[inline(always)]
            |node, parent, at| {
                // A row is counted when it ends, and anything else when it begins.
                found[node].push((counts[parent] - u32::from(parent != ROOT), at as u32));
                counts[node] += 1;
            },
        );
        if !bundle.id.is_empty() {
            found[self.id_node].extend((first_row..counts[ROOT]).map(|row| (row, id_at)));
        }
    }

    /// Hands each leaf's values to its column, and keeps only what the levels need.
    pub(super) fn end(&mut self, columns: &mut [Option<Column>]) {
        let Batch { packed, found, .. } = self;
        if let Some(node) = self.key_node {
            let (rows, keys) = found.split_at_mut(node);
            keys[0].extend(rows[ROOT].iter().map(|&(row, _)| (row, 0)));
        }
        found[ROOT].clear();
        let is_null = |at: u32| wire::of(packed.bytes[at as usize]) == wire::NULL;
        let nodes = izip!(&self.tree.nodes, found.iter_mut(), &mut self.entries, columns);
        for (field, found, entries, column) in nodes.filter(|(_, found, ..)| !found.is_empty()) {
            if field.is_element() {
                entries.extend(found.iter().map(|&(parent, at)| Entry::new(parent, is_null(at))));
                found.retain(|&(_, at)| !is_null(at));
            } else {
                entries.extend(found.iter().map(|&(parent, _)| Entry::new(parent, false)));
            }
            if let Some(column) = column {
                column.add_values(&packed.bytes, found);
            }
            found.clear();
        }
        packed.truncate(0);
    }

    pub(super) fn begin_page(&mut self) {
        self.counts.fill(0);
        self.entries.iter_mut().for_each(Vec::clear);
    }
}
