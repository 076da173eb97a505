//! Walks packed rows in one flat loop, for code that visits every value.

use wikiparq_proto::schema::{Columns, Field, Kind, field};

use super::packed::{END, number_of, step, wire};

/// The node of the row itself.
pub(crate) const ROOT: usize = 0;
/// A node is a byte, so an array of this length needs no bounds check.
pub(crate) const NODES: usize = 256;

/// A table's fields, numbered depth first, so that its leaves are in the order of Parquet's columns.
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Field>,
    parents: [u8; NODES],
    /// The child node, by parent node and field number.
    children: Box<[[u8; 32]; NODES]>,
}

impl Tree {
    pub(crate) fn new(columns: Columns) -> Tree {
        let mut tree = Tree { nodes: Vec::new(), parents: [0; NODES], children: Box::new([[0; 32]; NODES]) };
        tree.add(field(0, "schema", Kind::Struct(columns)), ROOT as u8);
        tree
    }

    fn add(&mut self, field: Field, parent: u8) -> u8 {
        let node = u8::try_from(self.nodes.len()).expect("no table has more than 256 fields");
        self.nodes.push(field);
        self.parents[usize::from(node)] = parent;
        for child in field.children() {
            self.children[usize::from(node)][usize::from(child.number)] = self.add(*child, node);
        }
        node
    }

    #[inline(always)]
    pub(crate) fn child(&self, node: usize, number: u8) -> usize {
        self.children[node][usize::from(number)].into()
    }

    /// Calls `visit(node, parent, at)` for every value from `at` on, and `visit(ROOT, ROOT, at)` where a row ends.
    #[inline(always)]
    pub(crate) fn walk(&self, bytes: &[u8], mut at: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let mut open = ROOT as u8;
        while let Some(&tag) = bytes.get(at) {
            let parent = usize::from(open);
            if tag == END {
                if parent == ROOT {
                    visit(ROOT, ROOT, at);
                }
                open = self.parents[parent];
                at += 1;
                continue;
            }
            let node = self.child(parent, number_of(tag));
            visit(node, parent, at);
            // Rows repeat their shapes, so these branches are predicted, and beat any arithmetic on the tag.
            match wire::of(tag) {
                wire::OPEN => (open, at) = (node as u8, at + 1),
                wire::WORD => at += 2,
                _ => at = step(bytes, at),
            }
        }
    }
}
