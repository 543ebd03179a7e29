// Z_Bi where both counts are large, as Z_PL less a correction. This is Temme's uniform expansion of
// the incomplete beta function, inverted, so no p-value is formed and none can underflow.

fn z_from_series(split: Split, z_pl: f32) -> f32 {
    let a = split.a;
    let b = split.b;
    // The expansion is in 1 / m, where m = a b / (a + b).
    let inverse_m = (a + b) / (a * b);
    let inverse_root_m = sqrt(inverse_m);
    let skew = (a - b) / (a + b);
    let eta = -z_pl * inverse_root_m;

    var terms: vec3f;
    if abs(eta) < NEAR_BELOW {
        terms = near_terms(eta, skew);
    } else {
        terms = far_terms(split, eta, inverse_m);
    }
    return z_pl - sum_terms(terms, inverse_m) * inverse_root_m;
}

fn sum_terms(c: vec3f, inverse_m: f32) -> f32 {
    return c[0] + inverse_m * (c[1] + inverse_m * c[2]);
}

fn near_terms(eta: f32, skew: f32) -> vec3f {
    let c1_high = c1_eta2(skew) + eta * (c1_eta3(skew) + eta * c1_eta4(skew));
    let c1 = c1_eta0(skew) + eta * (c1_eta1(skew) + eta * c1_high);
    let c2 = c2_eta0(skew) + eta * (c2_eta1(skew) + eta * c2_eta2(skew));
    return vec3(c1, c2, c3_eta0(skew));
}

// The closed forms of docs/accuracy.md. A d before a name is its derivative in eta.
fn far_terms(split: Split, eta: f32, inverse_m: f32) -> vec3f {
    let mean_over_a = split.p * split.b * inverse_m;
    let mean_over_b = split.q * split.a * inverse_m;
    let k = 1.0 / ((split.a + split.b) * inverse_m);
    let v = -split.residual * inverse_m;
    let inverse_eta = 1.0 / eta;
    let g = eta / (v * v);
    let h = g * mean_over_a;
    let dh = h * (inverse_eta - mean_over_b * (h + g));

    let c1 = ln_ratio(abs(v), abs(eta) * mean_over_b) * inverse_eta;
    let dc1 = (h - inverse_eta - c1) * inverse_eta;
    let ddc1 = (dh + inverse_eta * inverse_eta - 2.0 * dc1) * inverse_eta;
    let c2 = (dc1 - 0.5 * c1 * c1 - (k - 1.0) * (1.0 / 12.0)) * inverse_eta;
    let dc2 = (ddc1 - c1 * dc1 - c2) * inverse_eta;
    let c3 = (dc2 - c1 * c2 - 0.5 * dc1 * dc1) * inverse_eta;
    return vec3(c1, c2, c3);
}
