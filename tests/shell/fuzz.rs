//! Seeded noise, for testing whatever reads other programs' text.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any, prop_oneof};
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Mostly the pieces that mean something to the reader, since uniform noise rarely gets past its first check.
pub fn made_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(pieces).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    vec(piece, 0..=most).prop_map(|pieces| pieces.concat())
}

/// The JSON with a few of its bytes lost, or with others in their place.
pub fn damaged(json: String) -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &[&str] = &[
        "9",
        "-",
        "99999999",
        "9223372036854775807",
        "1e99",
        ".5",
        "null",
        "\"",
        ",",
        "[",
        "}",
        "../",
        "\\u001b",
        "\n",
    ];
    let noise = prop_oneof![9 => made_of(PIECES, 2).prop_map(String::into_bytes), 1 => vec(any::<u8>(), 1..4)];
    (any::<Index>(), 0..6usize, noise).prop_map(move |(place, lost, noise)| {
        let (start, json) = (place.index(json.len() - lost), json.as_bytes());
        [&json[..start], &noise, &json[start + lost..]].concat()
    })
}
