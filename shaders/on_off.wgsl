// The fit to independent off pixels, one centre of one sky in each thread. src/backend/cpu/fit/on_off.rs explains it.

struct Profile {
    on: f32,
    off: f32,
    on_ratio: f32,
    off_ratio: f32,
    slope: f32,
}

struct Flux {
    size: f32,
    is_negative: bool,
}

const BEST = 0u;
const LIMIT = 1u;
const SENSITIVITY = 2u;

var<private> best: Flux;
var<private> step: f32;
var<private> converged = 1.0;

fn work(id: vec3u) {
    let slot = id.y * parameters.slots + id.x;
    if id.x >= parameters.slots || fits[slot].stage == FIT_DONE {
        return;
    }
    sum_annuli(groups[id.x / FIT_GROUP], id.x % FIT_GROUP, id.y);
    var fit = Fit();
    if annulus_count > 0 {
        fit = fit_annuli(select(vec2f(), vec2(parameters.limit_rise, parameters.sensitivity_rise), id.y == 0));
    }
    fit.stage = FIT_DONE;
    fits[slot] = fit;
}

fn with_sign(flux: Flux, value: f32) -> f32 {
    return select(value, -value, flux.is_negative);
}

fn profile(annulus: Annulus, flux: Flux) -> Profile {
    let alpha = annulus.alpha;
    let share = select(alpha, 1.0, flux.is_negative) / (alpha + 1.0);
    let signal = flux.size * annulus.source * select(1.0, 1.0 / alpha, flux.is_negative);
    let linear = share * (annulus.n_on + annulus.n_off) - signal;
    let product = share * select(annulus.n_off, annulus.n_on, flux.is_negative) * signal;
    let root = (abs(linear) + sqrt(linear * linear + 4.0 * product)) * 0.5;
    let background = select(root, product / max(root, NEARLY_ZERO), linear < 0.0);
    let on = select(background + signal, background * alpha, flux.is_negative);
    let off = select(background / alpha, background + signal, flux.is_negative);

    let variance = on + alpha * alpha * off;
    var slope = select(-1.0, 1.0 / alpha, flux.is_negative);
    if variance > 0.0 {
        slope = (annulus.excess - with_sign(flux, flux.size * annulus.source)) / max(variance, NEARLY_ZERO);
    }
    let on_ratio = select(slope + 1.0, annulus.n_on / max(on, NEARLY_ZERO), on > 0.0);
    let off_ratio = select(1.0 - alpha * slope, annulus.n_off / max(off, NEARLY_ZERO), off > 0.0);
    return Profile(on, off, on_ratio, off_ratio, slope);
}

fn below_tangent(annulus: Annulus, best: Profile, other: Profile) -> f32 {
    let change = other.slope - best.slope;
    let on_change = select(change, other.on_ratio - best.on_ratio, best.on_ratio < 0.5);
    let off_change = select(-annulus.alpha * change, other.off_ratio - best.off_ratio, best.off_ratio < 0.5);
    return deviance(annulus.n_on, max(best.on_ratio * other.on, NEARLY_ZERO), other.on * on_change)
        + deviance(annulus.n_off, max(best.off_ratio * other.off, NEARLY_ZERO), other.off * off_change);
}

fn terms(annulus: Annulus, goal: u32, at: f32) -> vec2f {
    let alpha = annulus.alpha;
    let source = annulus.source;
    if goal == BEST {
        let own = profile(annulus, Flux(at, best.is_negative));
        let least_ratio = 1.0 - INSIDE_BOUND;
        let flatness = own.on / max(own.on_ratio, least_ratio) + alpha * alpha * own.off / max(own.off_ratio, least_ratio);
        return vec2(-with_sign(best, source * own.slope), source * source / max(flatness, NEARLY_ZERO));
    } else if goal == LIMIT {
        let flux = with_sign(best, best.size) + at;
        let at_best = profile(annulus, best);
        let own = profile(annulus, Flux(abs(flux), flux < 0.0));
        return vec2(below_tangent(annulus, at_best, own) - at_best.slope * source * at, -source * own.slope);
    }
    let residual = source * at / (alpha + 1.0);
    let off = max(annulus.n_off + residual, NEARLY_ZERO);
    let on = max(alpha * off, NEARLY_ZERO);
    let rise = deviance(on + residual, on, residual) + deviance(annulus.n_off, off, -residual);
    return vec2(rise, source * ln_1p(residual / on));
}

fn find_root(goal: u32, rise: f32, guess: f32) -> f32 {
    var at = guess;
    var low = 0.0;
    var high = LARGEST_STEP;
    for (var steps = 0u; steps < MAX_FIT_STEPS; steps++) {
        var sums = vec2(-rise, 0.0);
        for (var index = 0u; index < annulus_count; index++) {
            sums += terms(annuli[index], goal, at);
        }
        low = select(low, at, sums.x < 0.0);
        high = select(at, high, sums.x < 0.0);
        let newton = min(at - sums.x / max(max(sums.y, abs(sums.x) / LARGEST_STEP), NEARLY_ZERO), 16.0 * at + step);
        let next = select(0.5 * (low + high), newton, abs(newton - at) <= 0.5 * (high - low));
        let moved = abs(next - at);
        at = next;
        if moved <= next * CONVERGED_ROOT || moved * abs(sums.x) <= CONVERGED_ROOT_GAIN {
            return at;
        }
    }
    converged = 0.0;
    return at;
}

fn fit_annuli(rises: vec2f) -> Fit {
    var fit = Fit();
    var variance = 1.0;
    for (var index = 0u; index < annulus_count; index++) {
        let annulus = annuli[index];
        fit.source_counts += annulus.source;
        variance += annulus.n_on + annulus.alpha * annulus.alpha * annulus.n_off;
    }
    let scale = 1.0 / max(fit.source_counts, NEARLY_ZERO);
    // The slopes just above and below 0, and the two sums for a least-squares flux.
    var first = vec4f();
    for (var index = 0u; index < annulus_count; index++) {
        annuli[index].source *= scale;
        let annulus = annuli[index];
        let slopes = vec2(profile(annulus, Flux(0.0, false)).slope, profile(annulus, Flux(0.0, true)).slope);
        first += annulus.source * vec4(slopes, annulus.excess, annulus.source);
    }
    best = Flux(0.0, first.x <= 0.0);
    step = sqrt(variance);
    if first.x > 0.0 || first.y < 0.0 {
        let size = find_root(BEST, 0.0, max(with_sign(best, first.z) / first.w, 0.1 * step));
        best.size = size;
    }

    let flux = with_sign(best, best.size);
    var rise = 0.0;
    var spread = 0.0;
    var response = 0.0;
    for (var index = 0u; index < annulus_count; index++) {
        let annulus = annuli[index];
        let own = profile(annulus, best);
        let square = annulus.alpha * annulus.alpha;
        rise += below_tangent(annulus, own, profile(annulus, Flux(0.0, best.is_negative)));
        rise += own.slope * annulus.source * flux;
        let weight = annulus.source * step / max(own.on + square * own.off, LEAST_ERROR * LEAST_ERROR);
        spread += weight * weight * (annulus.n_on + square * annulus.n_off);
        response += weight * annulus.source;
    }
    fit.z = with_sign(best, sqrt(2.0 * max(rise, 0.0)));
    fit.amplitude = flux * scale;
    fit.error = sqrt(spread) / max(response, NEARLY_ZERO) * scale;
    if rises.x > 0.0 {
        fit.limit = (flux + find_root(LIMIT, rises.x, step * sqrt(2.0 * rises.x))) * scale;
    }
    if rises.y > 0.0 {
        fit.sensitivity = find_root(SENSITIVITY, rises.y, 6.0 * step) * scale;
    }
    fit.converged = converged;
    return fit;
}
