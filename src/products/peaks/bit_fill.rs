//! A flood fill in the 64 by 63 pixels round a candidate on an image, with each row as a bit mask. It decides
//! nearly every candidate in a high, noisy region, far faster than a fill pixel by pixel.

use super::page::above;

const REACH: usize = 31;
const ROWS: usize = 2 * REACH + 1;

#[derive(PartialEq)]
pub enum Verdict {
    /// The fill reaches a pixel higher than the candidate.
    ReachesHigher,
    /// The fill ends inside the window, without reaching a higher pixel.
    Enclosed,
    Open,
}

/// Fills the pixels above `level` that connect to the candidate at `index`, whose Z is `top`.
/// `read(first, out)` supplies the Z values of consecutive pixels, and leaves unknown ones at -inf.
pub fn flood(
    [width, height]: [usize; 2],
    (top, index): (f32, usize),
    level: f32,
    mut read: impl FnMut(usize, &mut [f32]),
) -> Verdict {
    let (column, row) = (index % width, index / width % height);
    let columns = REACH.saturating_sub(column)..64.min(REACH + width - column);
    // A row's masks: pixels above `level`, and pixels above the candidate. A tie goes to the earlier pixel.
    let mut load = |place: usize| {
        let mut z_values = [f32::NEG_INFINITY; 64];
        if (row + place).wrapping_sub(REACH) < height {
            read(
                index + place * width + columns.start - REACH * width - REACH,
                &mut z_values[columns.clone()],
            );
        }
        let earlier =
            if place == REACH { (1 << REACH) - 1 } else { 0_u64.wrapping_sub(u64::from(place < REACH)) };
        let higher = |top, wanted: u64| if wanted == 0 { 0 } else { above::<1>(&z_values, top)[0] & wanted };
        (above::<1>(&z_values, level)[0], higher(top, !earlier) | higher(top.next_down(), earlier))
    };

    let (mut rows, mut reached) = ([None; ROWS], [0_u64; ROWS]);
    // A bit for each row that the fill may still spread into.
    let mut pending = 1_u64 << REACH;
    reached[REACH] = 1 << REACH;
    while pending != 0 {
        // Take the pending row nearest the candidate.
        let [up, down] = [(pending >> REACH).trailing_zeros(), (pending << (63 - REACH)).leading_zeros()];
        let place = if up <= down { REACH + up as usize } else { REACH - down as usize };
        pending &= !(1 << place);
        let (passable, higher) = *rows[place].get_or_insert_with(|| load(place));
        let near = reached[place.saturating_sub(1)] | reached[place] | reached[(place + 1).min(ROWS - 1)];
        let filled = fill((near | near << 1 | near >> 1) & passable, passable);
        if filled & higher != 0 {
            return Verdict::ReachesHigher;
        } else if filled != reached[place] || place == REACH && rows[REACH + 1].is_none() {
            reached[place] = filled;
            pending |= (1 << place << 1 | 1 << place >> 1) & u64::MAX >> (64 - ROWS);
        }
    }
    let touches_sides = reached.iter().any(|row| row & (1 | 1 << 63) != 0);
    if touches_sides || reached[0] | reached[ROWS - 1] != 0 { Verdict::Open } else { Verdict::Enclosed }
}

/// The runs of `passable` that hold a seed.
fn fill(mut seeds: u64, passable: u64) -> u64 {
    let (mut upwards, mut downwards) = (passable, passable);
    for shift in [1, 2, 4, 8, 16, 32] {
        seeds |= upwards & seeds << shift | downwards & seeds >> shift;
        upwards &= upwards << shift;
        downwards &= downwards >> shift;
    }
    seeds
}

/// The Z that a fill from `top` must stay above. Always below `top`, so that equal pixels are filled.
pub fn level(top: f32, prominence: f32) -> f32 {
    let exact = f64::from(top) - f64::from(prominence);
    let rounded = exact as f32;
    if f64::from(rounded) > exact || rounded == top { rounded.next_down() } else { rounded }
}
