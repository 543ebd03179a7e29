// The null skies of a fit: one place of one sky in each thread, through all layers.

@group(0) @binding(1) var<storage, read> samplers: array<Baseline>;
// For each place of each layer, whether a ring may use it; then for each place of one layer, its pixel's number.
@group(0) @binding(2) var<storage, read> places: array<u32>;
@group(0) @binding(3) var<storage, read> baseline_sky: array<f32>;
@group(0) @binding(4) var<storage, read_write> skies: array<f32>;
// For each place of each sky, the deviations' sum over all layers, and over the usable ones.
@group(0) @binding(5) var<storage, read_write> totals: array<vec2i>;

fn work(id: vec3u) {
    let place = id.x;
    if place >= parameters.layer_len {
        return;
    }
    let all_layers = parameters.layer_count * parameters.layer_len;
    let first = id.y * (2 + parameters.has_off_pixels) * all_layers;
    var total = vec2i();
    for (var layer = 0u; layer < parameters.layer_count; layer++) {
        let index = layer * parameters.layer_len + place;
        let sampler = samplers[index];
        var deviation = 0.0;
        if sampler.alpha > 0.0 {
            deviation = draw(sampler, layer, places[all_layers + place], advanced(parameters.first_sky, id.y));
        }
        skies[first + index] = baseline_sky[index] + deviation;
        var residual = deviation;
        if parameters.has_off_pixels != 0 {
            residual += sampler.alpha * deviation;
            skies[first + 2 * all_layers + index] = sampler.alpha * (sampler.n_off - deviation);
        }
        skies[first + all_layers + index] = baseline_sky[all_layers + index] + residual;
        total += i32(deviation) * vec2(1, i32(places[index]));
    }
    totals[id.y * parameters.layer_len + place] = total;
}

// Four neighbouring pixels share their random words here, as four skies do for discs.
fn draw(sampler: Baseline, layer: u32, pixel: u32, sky: vec2u) -> f32 {
    let quad = vec2(pixel / 4, layer);
    let word = vec4(words(parameters.seed, quad, sky, 0)[pixel % 4]);
    let mean = (sampler.n_on + sampler.n_off) * (sampler.alpha / (1.0 + sampler.alpha));
    // No count is likelier to be above 0 than its mean.
    if select(f32(words_beyond(word).x) * PER_WORD, 0.5, word.x < 0) > mean {
        return -sampler.n_on;
    }
    var variate = normal(word.x);
    if is_extreme(word).x {
        variate = extreme_normal(word, vec4(words(parameters.seed, quad, sky, 1)[pixel % 4])).x;
    }
    var bounds = vec2(-1.0, 1.0) * (2.0 * BEYOND_TABLE);
    if mean / (1.0 + sampler.alpha) >= SERIES_VARIANCE_FROM {
        let near = bracket(sampler, vec4(variate));
        bounds = vec2(near[0].x, near[1].x);
    }
    return bisect(sampler, vec4(variate), mat2x4(vec4(bounds.x), vec4(bounds.y, bounds.xxx))).x;
}
