//! Removes duplicates from a merge's output, for tables whose rows must be distinct.

use wikiparq_proto::schema::Field;

use crate::Result;
use crate::rows::Bundle;

/// Sorts each id's rows by one field, and keeps equal rows once.
pub struct Distinct {
    by: &'static Field,
    id: Vec<u8>,
    packed: Vec<u8>,
    count: u32,
    /// How many rows were duplicates.
    pub dropped: u64,
}

impl Distinct {
    /// The rows of an id are sorted `by` this field.
    pub fn new(by: &'static Field) -> Distinct {
        Distinct { by, id: Vec::new(), packed: Vec::new(), count: 0, dropped: 0 }
    }

    /// Takes the next bundle, and may hand the previous id's rows to `emit`.
    #[inline]
    pub fn push(&mut self, bundle: Bundle, emit: &mut dyn FnMut(Bundle) -> Result<()>) -> Result<()> {
        if bundle.id != self.id {
            self.flush(emit)?;
            bundle.id.clone_into(&mut self.id);
        } else if bundle.packed == self.packed {
            self.dropped += u64::from(bundle.count);
            return Ok(());
        }
        self.packed.extend_from_slice(bundle.packed);
        self.count += bundle.count;
        Ok(())
    }

    /// Hands out the last id's rows.
    pub fn flush(&mut self, emit: &mut dyn FnMut(Bundle) -> Result<()>) -> Result<()> {
        if self.count > 1 {
            let mut rows: Vec<_> = Bundle { id: &self.id, count: self.count, packed: &self.packed }.rows().collect();
            rows.sort_unstable_by_key(|row| (row.get(self.by).map(|first| first.bytes()), row.0));
            rows.dedup();
            self.dropped += u64::from(self.count) - rows.len() as u64;
            (self.count, self.packed) = (rows.len() as u32, rows.iter().flat_map(|row| row.0).copied().collect());
        }
        if self.count > 0 {
            emit(Bundle { id: &self.id, count: self.count, packed: &self.packed })?;
        }
        self.packed.clear();
        self.count = 0;
        Ok(())
    }
}
