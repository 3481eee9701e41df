// tally ROUNDS: a thread counts strings in a map.
use std::collections::BTreeMap;

#[inline(never)]
fn count(round: u64) -> usize {
    let mut counts = BTreeMap::new();
    for number in 0..5000 {
        *counts.entry(((number + round) * 7919 % 1000).to_string()).or_insert(0) += 1;
    }
    counts.len()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).map_or(100, |text| text.parse().unwrap());
    let worker = std::thread::spawn(move || (0..rounds).map(count).sum::<usize>());
    assert!(worker.join().unwrap() > 0);
}
