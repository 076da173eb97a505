//! Refs, the entities that claims name, and their join with labels.

use std::sync::LazyLock;

use wikiparq_proto::schema::Field;
use wikiparq_proto::snaks::{snak, value};
use wikiparq_proto::tables::{claim, claim_label, claim_ref, term};
use wikiparq_proto::{Set, Table};

use crate::Result;
use crate::rows::packed::text_at;
use crate::rows::tree::{NODES, Tree};
use crate::rows::{Bundle, Interner, Packer, sort_prefix};
use crate::sort::{BlockBuilder, BlockRows, Run};

/// What a unit's URI has before the id of its entity.
pub const ENTITY_URI: &str = "http://www.wikidata.org/entity/";

/// The roles in which claims name an entity. Each is an index into the words of [`claim_label::FIELD`].
const VALUE: u8 = 0;
const PROPERTY: u8 = 1;
const UNIT: u8 = 2;
const ROLES: [u8; 3] = [VALUE, PROPERTY, UNIT];

/// The tree of claims, and the role that each node's text names an entity in.
static NAMING: LazyLock<(Tree, [Option<u8>; NODES])> = LazyLock::new(|| {
    let tree = Tree::new(claim::COLUMNS);
    let mut roles = [None; NODES];
    for (node, role) in tree.nodes.iter().zip(&mut roles) {
        let is = |field: Field| (node.number, node.name) == (field.number, field.name);
        *role = [(value::ID, VALUE), (snak::PROPERTY, PROPERTY), (value::UNIT, UNIT)]
            .into_iter()
            .find_map(|(field, role)| is(field).then_some(role));
    }
    (tree, roles)
});

/// A set of entities, each with the roles that it is named in.
#[derive(Default)]
pub struct Refs {
    ids: Interner,
    roles: Vec<u8>,
}

impl Refs {
    #[inline(always)]
    fn add(&mut self, id: &[u8], role: u8) {
        let number = self.ids.intern(id) as usize;
        if number == self.roles.len() {
            self.roles.push(0);
        }
        self.roles[number] |= 1 << role;
    }

    /// Adds what every snak of some claims names.
    pub fn add_claims(&mut self, claims: Bundle) {
        let (tree, roles) = &*NAMING;
        tree.walk(
            claims.packed,
            0,
            #[inline(always)]
            |node, _, at| {
                let Some(role) = roles[node] else { return };
                let text = text_at(claims.packed, at, &[]);
                let id = if role == UNIT { text.strip_prefix(ENTITY_URI.as_bytes()) } else { Some(text) };
                if let Some(id) = id.filter(|id| !id.is_empty()) {
                    self.add(id, role);
                }
            },
        );
    }

    /// Adds rows of the refs table.
    pub fn add_refs(&mut self, refs: Bundle) {
        for field in refs.rows().filter_map(|row| row.text(&claim_ref::FIELD)) {
            if let Some(role) = claim_ref::FIELD.words().iter().position(|&word| word == field) {
                self.add(refs.id, role as u8);
            }
        }
    }

    /// Each entity, in the order in which it was first named.
    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        self.ids.iter()
    }

    /// Whether it is time to [`Refs::flush`].
    pub fn is_full(&self) -> bool {
        self.ids.len() >= 1 << 20
    }

    /// Hands out the collected refs as a run of the refs table, and starts anew.
    pub fn flush(&mut self, builder: &mut BlockBuilder, emit: &mut dyn FnMut(BlockRows) -> Result<()>) -> Result<()> {
        let mut order: Vec<_> = self.ids.iter().map(sort_prefix).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| self.ids.get(a.1).cmp(self.ids.get(b.1))));
        let mut rows = Packer::default();
        for (_, number) in order {
            rows.truncate(0);
            for role in self.roles_of(number) {
                rows.word(&claim_ref::FIELD, role.into());
                rows.end();
            }
            let count = self.roles[number as usize].count_ones();
            builder.push(Bundle { id: self.ids.get(number), count, packed: &rows.bytes }, emit)?;
        }
        self.ids.clear();
        self.roles.clear();
        builder.flush(emit)
    }

    fn roles_of(&self, number: u32) -> impl Iterator<Item = u8> + use<> {
        let roles = self.roles[number as usize];
        ROLES.into_iter().filter(move |role| roles & 1 << role != 0)
    }

    /// Whether claims name this entity.
    #[inline]
    pub fn contains(&self, id: &[u8]) -> bool {
        self.ids.find(id).is_some()
    }

    /// Adds the claims_labels rows for an entity's labels in one language, if claims name it.
    pub fn join(&self, set: Set, language: &str, labels: Bundle, run: &mut Run) -> Result<()> {
        let Some(number) = self.ids.find(labels.id) else { return Ok(()) };
        let key = run.key(Table::ClaimsLabels, language.as_bytes())?;
        for role in self.roles_of(number) {
            for label in labels.rows().filter_map(|row| row.get(&term::VALUE)) {
                run.add_row(Table::ClaimsLabels, key, |out| {
                    out.word(&claim_label::FIELD, role.into());
                    out.text(&claim_label::LABEL, label.bytes());
                });
                run.tallies.of(set, Table::ClaimsLabels).parsed += 1;
            }
            if role == UNIT {
                run.end_entity(&[ENTITY_URI.as_bytes(), labels.id].concat(), set, None);
            } else {
                run.end_entity(labels.id, set, None);
            }
        }
        Ok(())
    }
}

/// The join backwards: adds the labels in a finished claims_labels table to the names table.
pub fn add_names(set: Set, language: &str, claims_labels: Bundle, run: &mut Run) -> Result<()> {
    let key = run.key(Table::Names, language.as_bytes())?;
    for label in claims_labels.rows().filter_map(|row| row.get(&claim_label::LABEL)) {
        run.add_row(Table::Names, key, |out| out.text(&term::VALUE, label.bytes()));
        run.tallies.of(set, Table::Names).parsed += 1;
    }
    run.end_entity(claims_labels.id.strip_prefix(ENTITY_URI.as_bytes()).unwrap_or(claims_labels.id), set, None);
    Ok(())
}
