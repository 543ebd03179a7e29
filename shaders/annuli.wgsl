// Sums of on and off counts in the annuli of a kernel.

struct Annulus {
    n_on: f32,
    n_off: f32,
    alpha: f32,
    excess: f32,
    source: f32,
}

var<private> annuli: array<Annulus, ANNULI * MAX_POOLS>;
var<private> annulus_count: u32;

// Each sum has a lane for each annulus. They are of `FitTile::annulus_terms`.
struct Pool {
    source: vec4f,
    weight: vec4f,
    weighted_alpha: vec4f,
    off_counts: f32,
    on: vec4f,
    excess: vec4f,
    background: vec4f,
}

fn sum_annuli(group: Group, lane: u32, sky: u32) {
    let all_layers = parameters.layer_count * parameters.layer_len;
    var pool = Pool();
    var pools = 1u;
    for (var left = parameters.layer_count; left > 0; left--) {
        var first_share = group.first_share + (left - 1) * group.pixels;
        var peak = 0.0;
        for (var pixel = 0u; pixel < group.pixels; pixel++) {
            peak = max(peak, shares[first_share + pixel]);
        }
        let levels = vec3(INNER_LEVEL, MIDDLE_LEVEL, OUTER_LEVEL) * peak;
        for (var index = group.first_run; index < group.end_run; index++) {
            let steps = steps_in_map(group, lane, runs[index]);
            for (var step = steps.x; step < steps.y; step++) {
                let place = (left - 1) * parameters.layer_len + u32(steps.z + step);
                let share = shares[first_share + u32(step)];
                let is_outside = vec3(share) < levels;
                let own = vec4f(vec4(true, is_outside) & !vec4(is_outside, false));
                pool.source += own * (share * layers[place]);
                pool.weight += own * layers[all_layers + place];
                pool.weighted_alpha += own * layers[2 * all_layers + place];
                pool.off_counts += layers[3 * all_layers + place];
                pool.on += own * skies[3 * sky * all_layers + place];
                pool.excess += own * skies[(3 * sky + 1) * all_layers + place];
                pool.background += own * skies[(3 * sky + 2) * all_layers + place];
            }
            first_share += runs[index].len;
        }
        if left == 1 || (pool.off_counts >= FULL_POOL && pools < MAX_POOLS) {
            end_pool(pool);
            pool = Pool();
            pools++;
        }
    }
}

fn end_pool(pool: Pool) {
    let alpha = pool.weighted_alpha / max(pool.weight, vec4(NEARLY_ZERO));
    let off = pool.background / max(alpha, vec4(NEARLY_ZERO));
    let n_on = select(vec4f(), pool.on, pool.on >= vec4(NOISE_BELOW));
    let n_off = select(vec4f(), off, off >= vec4(NOISE_BELOW));
    let excess = select(n_on - alpha * n_off, pool.excess, min(n_on, n_off) > vec4f());
    for (var index = 0u; index < ANNULI; index++) {
        if pool.source[index] > 0.0 {
            annuli[annulus_count] = Annulus(n_on[index], n_off[index], alpha[index], excess[index], pool.source[index]);
            annulus_count++;
        }
    }
}
