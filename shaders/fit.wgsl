// PSF fits, one centre of one sky in each thread. src/backend/cpu/fit explains the steps.
//
// Each dispatch takes every fit once through its kernel's pixels, and leaves it in `fits` for the next. So no thread
// runs for long, however many steps it needs.

const CONVOLVING = 0u;
const SOLVING = 1u;
const FINISHING = 2u;
const LIMITING = 3u;
const SENSING = 4u;

// What each stage sums over the pixels.
struct Sums {
    low: vec3f,
    high: vec3f,
}

var<private> fit: Fit;
var<private> mean_weight: f32;

fn work(id: vec3u) {
    let slot = id.y * parameters.slots + id.x;
    if id.x >= parameters.slots || id.x % FIT_GROUP >= groups[id.x / FIT_GROUP].len || fits[slot].stage == FIT_DONE {
        return;
    }
    fit = fits[slot];
    mean_weight = fit.source_counts * fit.per_background;
    let sums = add_up(groups[id.x / FIT_GROUP], id.x % FIT_GROUP, id.y);
    let stage = fit.stage;
    switch stage {
        case CONVOLVING: { start(sums); }
        case SOLVING: { solve(sums); }
        case FINISHING: { finish(sums); }
        case LIMITING: { step_limit(sums); }
        default: { step_sensitivity(sums); }
    }
    fit.steps = select(0u, fit.steps + 1, fit.stage == stage);
    if fit.steps == MAX_FIT_STEPS {
        fit.converged = 0.0;
        fit.stage = FIT_DONE;
    }
    if fit.stage == LIMITING && (id.y > 0 || parameters.limit_rise == 0.0) {
        fit.stage = SENSING;
    }
    if fit.stage == SENSING && (id.y > 0 || parameters.sensitivity_rise == 0.0) {
        fit.stage = FIT_DONE;
    }
    if fit.stage == FIT_DONE {
        fit.amplitude *= fit.scale;
        fit.error *= fit.scale;
        fit.limit *= fit.scale;
        fit.sensitivity *= fit.scale;
        fit.source_counts /= fit.scale;
    }
    fits[slot] = fit;
}

fn add_up(group: Group, lane: u32, sky: u32) -> Sums {
    let all_layers = parameters.layer_count * parameters.layer_len;
    let needs_counts = fit.stage != CONVOLVING && fit.stage != SENSING;
    var sums = Sums();
    if needs_counts {
        sums = event_terms(fit.ring_counts, 0.0);
    }
    var largest = 0.0;
    var first_share = group.first_share;
    for (var layer = 0u; layer < parameters.layer_count; layer++) {
        for (var index = group.first_run; index < group.end_run; index++) {
            let run = runs[index];
            let steps = steps_in_map(group, lane, run);
            var in_run = Sums();
            for (var step = steps.x; step < steps.y; step++) {
                let place = layer * parameters.layer_len + u32(steps.z + step);
                let counts = skies[2 * sky * all_layers + place];
                if counts > 0.0 || !needs_counts {
                    let weight = shares[first_share + u32(step)] * layers[place];
                    let background = layers[all_layers + place];
                    var terms = Sums();
                    if needs_counts {
                        terms = event_terms(counts, weight * fit.scale);
                    } else if fit.stage == SENSING {
                        terms.low = background * sensitivity_terms(weight * fit.scale * fit.sensitivity);
                    } else {
                        let residual = fma(fit.shift, -background, skies[(2 * sky + 1) * all_layers + place]);
                        terms.low = weight * vec3(background, residual, 0.0);
                        largest = max(largest, weight);
                    }
                    in_run = Sums(in_run.low + terms.low, in_run.high + terms.high);
                }
            }
            sums = Sums(sums.low + in_run.low, sums.high + in_run.high);
            first_share += run.len;
        }
    }
    sums.low.z += largest;
    return sums;
}

fn event_terms(counts: f32, weight: f32) -> Sums {
    let centred = weight - mean_weight;
    let excess = fit.amplitude * centred;
    let ratio = 1.0 / (excess + 1.0);
    let slope = centred * ratio;
    if fit.stage == LIMITING {
        let change = max(fit.limit * slope, -INSIDE_BOUND);
        let moved = slope / (change + 1.0);
        return Sums(counts * vec3(above_logarithm(change), moved * change, moved * moved), vec3f());
    }
    var rise = 0.0;
    if fit.stage == FINISHING {
        rise = expected_rise(excess) * ratio;
    }
    let plain = weight * ratio;
    return Sums(counts * vec3(plain, plain * plain, rise), counts * slope * vec3(1.0, slope, centred));
}

// The expected rise in ln L, and its slope in the logarithm of the amplitude.
fn sensitivity_terms(excess: f32) -> vec3f {
    return vec3(expected_rise(excess), excess * ln_1p(excess), 0.0);
}

// x - ln(1 + x).
fn above_logarithm(x: f32) -> f32 {
    return deviance(1.0, x + 1.0, -x);
}

fn expected_rise(share: f32) -> f32 {
    return deviance(share + 1.0, 1.0, share);
}

fn start(sums: Sums) {
    fit.scale = 1.0 / max(sums.low.z, 1e-30);
    fit.source_counts = sums.low.x * fit.scale;
    fit.first_slope = (sums.low.y - fit.shift_rest * sums.low.x) * fit.scale;
    fit.converged = 1.0;
    fit.stage = select(FIT_DONE, SOLVING, fit.source_counts > 0.0);
}

fn expected() -> f32 {
    return max((fit.shift + 1.0 + fit.shift_rest) * fit.source_counts, NEARLY_ZERO);
}

fn highest() -> f32 {
    return INSIDE_BOUND / max(mean_weight, NEARLY_ZERO);
}

fn slope_of(sums: Sums) -> f32 {
    let direct = select(sums.high.x - fit.source_counts, sums.high.x, fit.per_background > 0.0);
    return select(direct, fit.first_slope - fit.amplitude * sums.high.z, abs(fit.first_slope) < expected());
}

fn spread_of(sums: Sums, slope: f32) -> f32 {
    let background_left = 1.0 - fit.amplitude * mean_weight;
    let taken = sums.low.x * sums.low.x * fit.per_count;
    let plain = (sums.low.y - taken) / (background_left * background_left);
    return max(select(sums.high.y - slope * slope * fit.per_count, plain, 2.0 * taken < sums.low.y), 0.0);
}

fn solve(sums: Sums) {
    let slope = slope_of(sums);
    let spread = max(spread_of(sums, slope), NEARLY_ZERO);
    let step = clamp(slope * (sums.low.x / expected()), -LARGEST_STEP * min(spread, 1e8), LARGEST_STEP * min(spread, 1e8)) / spread;
    let background_left = 1.0 - fit.amplitude * mean_weight;
    let brake = step * mean_weight / background_left + 1.0;
    let lowest = -INSIDE_BOUND / max(1.0 - mean_weight, 1.0 - INSIDE_BOUND);
    var next = lowest;
    if brake > 0.0 && sums.low.x > 0.0 {
        next = clamp(fit.amplitude + step / brake, lowest, highest());
    }
    let moved = abs(next - fit.amplitude);
    let to_bound = min(1.0 + fit.amplitude * (1.0 - mean_weight), background_left);
    let is_small = moved <= min(abs(fit.amplitude) * CONVERGED_STEP, to_bound * max(fit.amplitude, 1.0) * 0.25);
    fit.amplitude = next;
    if is_small || moved * abs(slope) <= min(background_left * background_left, 1.0) * CONVERGED_GAIN {
        fit.stage = FINISHING;
    }
}

// Until they are found, `limit` holds its distance from the amplitude, and it and `sensitivity` are guesses.
fn finish(sums: Sums) {
    fit.slope = slope_of(sums);
    fit.z = sqrt(2.0 * max(fit.amplitude * fit.slope + sums.low.z, 0.0)) * sign(fit.amplitude);
    fit.error = sums.low.x / expected() * sqrt(spread_of(sums, fit.slope)) / max(sums.high.y, NEARLY_ZERO);

    let downhill = max(-fit.slope, 0.0);
    let twice = 2.0 * parameters.limit_rise;
    fit.high = highest() - fit.amplitude;
    fit.limit = min(twice / max(downhill + sqrt(downhill * downhill + sums.high.y * twice), NEARLY_ZERO), 0.5 * fit.high);
    fit.least = fit.limit * CONVERGED_LIMIT;
    let per_source = parameters.sensitivity_rise / fit.ring_scale / max(fit.source_counts, NEARLY_ZERO);
    fit.sensitivity = 2.0 * sqrt(per_source) + 0.25 * per_source;
    fit.stage = LIMITING;
}

fn step_limit(sums: Sums) {
    let fall = sums.low.x - fit.slope * fit.limit;
    let steepness = sums.low.y - fit.slope;
    let amplitude = fit.amplitude + fit.limit;
    let surplus = max(amplitude * steepness * fit.per_count, -INSIDE_BOUND);
    let total = fall + above_logarithm(surplus) / max(fit.per_count, NEARLY_ZERO);
    let total_steepness = steepness + surplus / (surplus + 1.0) * (steepness + amplitude * sums.low.z);
    if total < parameters.limit_rise {
        fit.low = fit.limit;
    } else {
        fit.high = fit.limit;
    }
    let newton = fit.limit + (parameters.limit_rise - total) / max(total_steepness, NEARLY_ZERO);
    let next = select(0.5 * (fit.low + fit.high), newton, newton >= fit.low && newton <= fit.high);
    let step = next - fit.limit;
    fit.limit_rest = parameters.limit_rise - (fall + step * steepness);
    fit.limit = next;
    if abs(step) <= max(next * CONVERGED_LIMIT, fit.least) {
        fit.limit += fit.amplitude;
        fit.stage = SENSING;
    }
}

fn step_sensitivity(sums: Sums) {
    let terms = sums.low - sensitivity_terms(fit.sensitivity * mean_weight) / max(fit.per_background, NEARLY_ZERO);
    let step = max((sqrt(parameters.sensitivity_rise / fit.ring_scale * terms.x) - terms.x) * 2.0 / terms.y, -0.75);
    fit.sensitivity += step * fit.sensitivity;
    if abs(step) <= CONVERGED_SENSITIVITY {
        fit.stage = FIT_DONE;
    }
}
