//! Fuzzes sniffing, reframing, and dividing into chunks. The input's last byte chooses the chunks' size.

#![no_main]

#[path = "../../tables/tests/tables/checks/framing.rs"]
mod framing;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, source)) = input.split_last() else { return };
    let step = |length: usize| 1 + length * (32 + usize::from(choice)) / 288;
    framing::check(source, step(source.len()));

    // Mutation hardly ever keeps a CRC right, so valid gzip members are made here.
    let members: Vec<u8> = source.chunks(step(source.len() / 2)).flat_map(|text| framing::gzip(text, 1)).collect();
    framing::check(&members, step(members.len()));
});
