//! Walks packed rows in one flat loop, for code that visits every value.

use super::packed::{END, number_of, step, wire};
use crate::schema::{Columns, Field, Kind, field};

/// The node of the row itself.
pub(crate) const ROOT: usize = 0;

/// A table's fields, numbered depth first, so that its leaves are in the order of Parquet's columns.
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Node>,
}

pub(crate) struct Node {
    pub(crate) field: Field,
    pub(crate) parent: u8,
    /// The node of each field number.
    children: [u8; 32],
}

impl Tree {
    pub(crate) fn new(columns: Columns) -> Tree {
        let mut tree = Tree { nodes: Vec::new() };
        tree.add(field(0, "schema", Kind::Struct(columns)), ROOT);
        tree
    }

    fn add(&mut self, field: Field, parent: usize) -> u8 {
        let node = self.nodes.len();
        self.nodes.push(Node { field, parent: parent as u8, children: [0; 32] });
        for child in field.children() {
            self.nodes[node].children[usize::from(child.number)] = self.add(*child, node);
        }
        u8::try_from(node).expect("no table has 256 fields")
    }

    #[inline(always)]
    pub(crate) fn child(&self, node: usize, number: u8) -> usize {
        self.nodes[node].children[usize::from(number & 31)].into()
    }

    /// Calls `visit(node, parent, at)` for every value from `at` on, and `visit(ROOT, ROOT, at)` where a row ends.
    #[inline(always)]
    pub(crate) fn walk(&self, bytes: &[u8], mut at: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let mut parent = ROOT;
        while let Some(&tag) = bytes.get(at) {
            if tag == END {
                if parent == ROOT {
                    visit(ROOT, ROOT, at);
                }
                parent = self.nodes[parent].parent.into();
                at += 1;
                continue;
            }
            let node = self.child(parent, number_of(tag));
            visit(node, parent, at);
            if wire::of(tag) == wire::OPEN {
                parent = node;
            }
            at = step(bytes, at);
        }
    }
}
