//! A column chunk's statistics.

use parquet::data_type::ByteArray;
use parquet::file::statistics::Statistics;
use wikiparq_proto::schema::Kind;

use crate::rows::packed::array_at;
use crate::rows::sort_prefix;

/// A longer minimum or maximum is left out of the footer.
const MAX_BOUND: usize = 256;

/// The least and greatest text or integer, each with a numeric prefix that nearly always settles a comparison.
#[derive(Default)]
pub(super) struct Bounds(Option<[(u128, Vec<u8>); 2]>);

impl Bounds {
    #[inline(always)]
    pub(super) fn add(&mut self, kind: Kind, value: &[u8]) {
        let rank = match kind {
            Kind::Int => u128::from(u64::from_le_bytes(array_at(value, 0)) ^ 1 << 63),
            _ => sort_prefix(value),
        };
        let [min, max] = self.0.get_or_insert_with(|| [(rank, value.to_vec()), (rank, value.to_vec())]);
        let beyond = if (rank, value) > (max.0, &max.1) {
            max
        } else if (rank, value) < (min.0, &min.1) {
            min
        } else {
            return;
        };
        beyond.0 = rank;
        value.clone_into(&mut beyond.1);
    }

    pub(super) fn into_statistics(self, kind: Kind, nulls: u64) -> Statistics {
        let bounds = self.0.map(|[min, max]| (min.1, max.1));
        let nulls = Some(nulls);
        match kind {
            Kind::Int => {
                let int = |bytes: Vec<u8>| i64::from_le_bytes(array_at(&bytes, 0));
                let (min, max) = bounds.map(|(min, max)| (int(min), int(max))).unzip();
                Statistics::int64(min, max, None, nulls, false)
            }
            Kind::Float => Statistics::double(None, None, None, nulls, false),
            Kind::Bool => Statistics::boolean(None, None, None, nulls, false),
            _ => {
                let short =
                    bounds.filter(|(min, max)| matches!(kind, Kind::Id) || min.len().max(max.len()) <= MAX_BOUND);
                let (min, max) = short.map(|(min, max)| (ByteArray::from(min), ByteArray::from(max))).unzip();
                Statistics::byte_array(min, max, None, nulls, false)
            }
        }
    }
}
