//! Parquet's RLE and bit-packing hybrid, for levels and dictionary indexes.

/// Values are packed eight at a time.
const PACK: usize = 8;
/// Values are bit-packed this many at a time, unless they are all equal. DuckDB unpacks such stretches faster than
/// ragged or endless ones, and zstd takes care of the shorter repeats.
const STRETCH: usize = 256;

/// The bits needed for values up to `max`.
pub(super) fn bit_width(max: u32) -> u32 {
    u32::BITS - max.leading_zeros()
}

/// Appends `values`. Above 8, `width` must be a multiple of 8.
pub(super) fn encode<T: Copy + Eq + Default + Into<u32>>(mut values: &[T], width: u32, out: &mut Vec<u8>) {
    while let Some(&first) = values.first() {
        let repeats = repeat_length(values, first);
        let stretch = values.len().min(STRETCH);
        if repeats >= stretch {
            write_varint(repeats << 1, out);
            out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
        } else {
            pack(&values[..stretch], width, out);
        }
        values = &values[repeats.max(stretch)..];
    }
}

/// How many values equal `first`, before one that does not.
#[inline(always)]
fn repeat_length<T: Copy + Eq>(values: &[T], first: T) -> usize {
    let (packs, _) = values.as_chunks::<PACK>();
    let whole = packs.iter().take_while(|&&pack| pack == [first; PACK]).count() * PACK;
    whole + values[whole..].iter().take_while(|&&value| value == first).count()
}

fn pack<T: Copy + Default + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    write_varint(values.len().div_ceil(PACK) << 1 | 1, out);
    let (packs, rest) = values.as_chunks::<PACK>();
    let padded = std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default());
    let pack_groups = |packs: &[[T; PACK]], out: &mut Vec<u8>| match width {
        1 => pack_bits::<T, 1>(packs, out),
        2 => pack_bits::<T, 2>(packs, out),
        3 => pack_bits::<T, 3>(packs, out),
        4 => pack_bits::<T, 4>(packs, out),
        8 => pack_bytes::<T, 1>(packs, out),
        16 => pack_bytes::<T, 2>(packs, out),
        24 => pack_bytes::<T, 3>(packs, out),
        _ => unreachable!("levels take up to 4 bits, and indexes whole bytes above that"),
    };
    pack_groups(packs, out);
    if !rest.is_empty() {
        pack_groups(&[padded], out);
    }
}

fn pack_bits<T: Copy + Into<u32>, const WIDTH: usize>(packs: &[[T; PACK]], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + packs.len() * WIDTH, 0);
    for (pack, bytes) in packs.iter().zip(out[start..].as_chunks_mut::<WIDTH>().0) {
        let bits = pack.iter().enumerate().fold(0u32, |bits, (index, &value)| bits | value.into() << (index * WIDTH));
        bytes.copy_from_slice(&bits.to_le_bytes()[..WIDTH]);
    }
}

fn pack_bytes<T: Copy + Into<u32>, const BYTES: usize>(packs: &[[T; PACK]], out: &mut Vec<u8>) {
    let start = out.len();
    let values = packs.as_flattened();
    out.resize(start + values.len() * BYTES, 0);
    for (&value, bytes) in values.iter().zip(out[start..].as_chunks_mut::<BYTES>().0) {
        bytes.copy_from_slice(&value.into().to_le_bytes()[..BYTES]);
    }
}

pub(super) fn write_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends levels as a data page holds them: after their length.
pub(super) fn encode_levels(levels: &[u8], max: u8, out: &mut Vec<u8>) {
    let start = out.len() + 4;
    out.resize(start, 0);
    encode(levels, bit_width(max.into()), out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}
