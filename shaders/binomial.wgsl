// Both significances of one split, in whichever regime it falls.

fn z_pl(split: Split) -> f32 {
    return signed_root(ln_likelihood_ratio(split), split.residual);
}

// There must be on counts.
fn z_bi(split: Split, z_pl: f32) -> f32 {
    if min(split.a, split.b) >= SERIES_FROM {
        return z_from_series(split, z_pl);
    }
    return z_from_tail(split);
}
