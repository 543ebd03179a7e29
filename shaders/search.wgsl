// Each null sky's highest Z_Bi. Two upper bounds dismiss nearly every disc before that is computed.
// A thread takes half a segment, so each of its matrices has four skies of four centres.
// The host defines OFF_SUM and IS_PACKED.

struct Segment {
    row: u32,
    column: u32,
    len: u32,
    step: u32,
    period: i32,
    first_run: u32,
    end_run: u32,
}

// One term's sums for four centres, as integers, which take fewer registers than their floats.
struct Term {
    // The first two skies, or all four if they are packed.
    low: array<vec2i, 4>,
    high: array<vec2i, 4>,
}

@group(0) @binding(3) var<storage, read> row_starts: array<u32>;
@group(0) @binding(4) var<storage, read> segments: array<Segment>;
@group(0) @binding(5) var<storage, read> runs: array<Run>;
@group(0) @binding(6) var<storage, read> baseline_sums: array<Baseline>;
// For every sky of the submission, as integers in the same order.
@group(0) @binding(7) var<storage, read_write> maxima: array<atomic<i32>>;

fn work(id: vec3u) {
    let item = task(id).x;
    let quad = task(id).y;
    if item >= parameters.end_item {
        return;
    }
    let first_segment = item / 2 * parameters.set_len;
    let skipped = item % 2 * 4;
    let centres = segments[first_segment];
    if skipped >= centres.len {
        return;
    }
    let first_centre = row_starts[centres.row] + centres.column + skipped - parameters.first_centre;
    let first_sky = 4 * (((batch.count - 1) << parameters.quad_bits) + quad);

    // Other threads raise the maxima meanwhile, but a floor that is too low only dismisses fewer discs.
    var floors = floors_under(batch.maxima[quad]);
    var off = mat4x4f();
    if OFF_SUM == OFF_IN_RING {
        off = as_floats(term(segments[first_segment + parameters.set_len - 1], skipped, 1, quad));
    }
    for (var radius = 0u; radius < parameters.hypothesis_count; radius++) {
        let segment = segments[first_segment + radius];
        var on = term(segment, skipped, 0, quad);
        var gains = off;
        if OFF_SUM == OFF_IS_WEIGHTED {
            for (var digit = 0u; digit < parameters.digit_count; digit++) {
                let unit = ldexp(1.0, parameters.exponent + i32(digit) * parameters.bits);
                gains -= as_floats(term(segment, skipped, 1 + digit, quad)) * unit;
            }
        }
        for (var centre = 0u; centre < min(4, centres.len - skipped); centre++) {
            let baseline = baseline_sums[radius * parameters.centres + first_centre + centre];
            if baseline.alpha > 0.0 {
                let scale = select(1.0, 1.0 / baseline.alpha, OFF_SUM == OFF_IS_WEIGHTED);
                let own = of_centre(on.low[0], on.high[0]);
                floors = test(baseline, own, select(gains[0] * scale, -own, OFF_SUM == OFF_IS_REST), first_sky, floors);
            }
            // Moving the columns up takes the place of an index.
            on = Term(shifted(on.low), shifted(on.high));
            gains = mat4x4(gains[1], gains[2], gains[3], gains[3]);
        }
    }
}

// What a disc must exceed to matter, in four skies with these maxima.
fn floors_under(keys: vec4i) -> vec4f {
    return lowered(bitcast<vec4f>(reordered(keys)));
}

// Atomic loads are slow, so only a disc that has not been dismissed asks for these.
fn latest_maxima(first_sky: u32) -> vec4i {
    return vec4(
        atomicLoad(&maxima[first_sky]),
        atomicLoad(&maxima[first_sky + 1]),
        atomicLoad(&maxima[first_sky + 2]),
        atomicLoad(&maxima[first_sky + 3]),
    );
}

// Takes in one centre, whose sums deviate by so much from the baseline ones, and returns the floors.
fn test(baseline: Baseline, on: vec4f, off: vec4f, first_sky: u32, known_floors: vec4f) -> vec4f {
    let q = 1.0 / (baseline.alpha + 1.0);
    let excess = on + baseline.excess - baseline.alpha * off;
    let share = excess / max(on + off + (baseline.n_on + baseline.n_off), vec4(NEARLY_ZERO));
    let squared = squared_bound(excess, share, 1.0 / baseline.alpha, q);
    var open = (squared > known_floors * abs(known_floors)) & (on + baseline.n_on > vec4f());
    if !any(open) {
        return known_floors;
    }
    let floors = floors_under(latest_maxima(first_sky));
    open &= squared > floors * abs(floors);
    while any(open) {
        let sky = first_of(open);
        open &= !sky;
        let n_on = pick(on, sky) + baseline.n_on;
        let n_off = pick(off, sky) + baseline.n_off;
        let no_off = n_off < NOISE_BELOW;
        let split = new_split(n_on, select(n_off, 0.0, no_off), baseline.alpha, select(pick(excess, sky), n_on, no_off));
        // Z_Bi never exceeds Z_PL (Zubkov and Serov, 2013).
        let bound = z_pl(split);
        if bound > pick(floors, sky) {
            let key = reordered(vec4(bitcast<i32>(z_bi(split, bound)))).x;
            atomicMax(&maxima[first_sky + dot(vec4u(sky), vec4(0, 1, 2, 3))], key);
        }
    }
    return floors;
}

// From a float's bits to an integer that sorts like the float, and back.
fn reordered(bits: vec4i) -> vec4i {
    return bits ^ ((bits >> vec4(31)) & vec4(0x7fffffff));
}

// At least Z_PL² if the excess is positive. `share` is the excess over all counts.
fn squared_bound(excess: vec4f, share: vec4f, tau: f32, q: f32) -> vec4f {
    let positive = max(share, vec4f());
    return excess * positive * (positive * q + tau);
}

fn lowered(z: vec4f) -> vec4f {
    return z - (abs(z) + 1.0) * SEARCH_MARGIN;
}

fn term(segment: Segment, skipped: u32, number: u32, quad: u32) -> Term {
    if IS_PACKED {
        return Term(sum(segment, skipped, number, quad), array<vec2i, 4>());
    }
    return Term(sum(segment, skipped, 2 * number, quad), sum(segment, skipped, 2 * number + 1, quad));
}

fn shifted(sums: array<vec2i, 4>) -> array<vec2i, 4> {
    return array(sums[1], sums[2], sums[3], sums[3]);
}

fn as_floats(sums: Term) -> mat4x4f {
    return mat4x4(
        of_centre(sums.low[0], sums.high[0]),
        of_centre(sums.low[1], sums.high[1]),
        of_centre(sums.low[2], sums.high[2]),
        of_centre(sums.low[3], sums.high[3]),
    );
}

// The four skies of one centre. In a packed word, a negative low half has borrowed from the high one.
fn of_centre(low: vec2i, high: vec2i) -> vec4f {
    if IS_PACKED {
        return vec4f(vec4(low << vec2(16), low + 0x8000) >> vec4(16));
    }
    return vec4f(vec4(low, high));
}

fn sum(segment: Segment, skipped: u32, plane: u32, quad: u32) -> array<vec2i, 4> {
    var sums = array<vec2i, 4>();
    for (var index = segment.first_run; index < segment.end_run; index++) {
        let run = runs[index];
        let row = segment.row + u32(run.row);
        if row < parameters.row_count {
            let first = vec4(place(plane, row_starts[row] + row, quad));
            let len = i32(row_starts[row + 1] - row_starts[row]);
            let starts = first + (columns(run.start, segment, skipped, len) << vec4(parameters.quad_bits));
            let ends = first + (columns(run.end, segment, skipped, len) << vec4(parameters.quad_bits));
            sums[0] += prefixes[ends.x] - prefixes[starts.x];
            sums[1] += prefixes[ends.y] - prefixes[starts.y];
            sums[2] += prefixes[ends.z] - prefixes[starts.z];
            sums[3] += prefixes[ends.w] - prefixes[starts.w];
        }
    }
    return sums;
}

// Where an edge is for each centre, in a row of `len` pixels.
fn columns(edge: Edge, segment: Segment, skipped: u32, len: i32) -> vec4u {
    let step = segment.step + skipped;
    let offsets = vec4(
        offset_at(edge, step, segment.period),
        offset_at(edge, step + 1, segment.period),
        offset_at(edge, step + 2, segment.period),
        offset_at(edge, step + 3, segment.period),
    );
    return vec4u(clamp(i32(segment.column + skipped) + vec4(0, 1, 2, 3) + offsets, vec4i(), vec4(len)));
}
