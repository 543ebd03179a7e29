// Starts one centre of one null sky. With a ring, the baseline sky's sums move by those of the deviations.

// That of src/backend/null_fits.rs.
struct Centre {
    shift: f32,
    shift_rest: f32,
    ring_counts: f32,
    per_count: f32,
    per_background: f32,
    ring_scale: f32,
    counts: f32,
    is_wanted: u32,
    step: u32,
    period: i32,
    first_run: u32,
    end_run: u32,
}

@group(0) @binding(1) var<storage, read> totals: array<vec2i>;
@group(0) @binding(2) var<storage, read> row_starts: array<u32>;
@group(0) @binding(3) var<storage, read> groups: array<Group>;
@group(0) @binding(4) var<storage, read> runs: array<KernelRun>;
@group(0) @binding(5) var<storage, read> centres: array<Centre>;
@group(0) @binding(6) var<storage, read> ring_runs: array<Run>;
@group(0) @binding(7) var<storage, read_write> fits: array<Fit>;

fn work(id: vec3u) {
    if id.x >= parameters.slots {
        return;
    }
    let centre = centres[id.x];
    var fit = Fit();
    fit.stage = select(FIT_DONE, 0u, centre.is_wanted != 0);
    fit.ring_scale = centre.ring_scale;
    if centre.is_wanted != 0 && parameters.has_ring != 0 {
        let group = groups[id.x / FIT_GROUP];
        let column = i32(group.column + id.x % FIT_GROUP);
        var in_ring = 0;
        for (var index = centre.first_run; index < centre.end_run; index++) {
            let run = ring_runs[index];
            let edges = vec2(offset_at(run.start, centre.step, centre.period), offset_at(run.end, centre.step, centre.period));
            in_ring += sum_between(id.y, i32(group.row) + run.row, column + edges).y;
        }
        var in_both = in_ring;
        for (var index = group.first_run; index < group.end_run; index++) {
            let run = runs[index];
            in_both += sum_between(id.y, i32(group.row) + run.row, column + run.column + vec2(0, i32(run.len))).x;
        }
        let counts = centre.counts + f32(in_both);
        fit.shift = centre.shift;
        fit.shift_rest = centre.shift_rest + f32(in_both) * centre.per_background;
        fit.ring_counts = centre.ring_counts + f32(in_ring);
        fit.per_count = select(0.0, 1.0 / max(counts, 1.0), counts > 0.0);
        fit.per_background = centre.per_background;
    }
    fits[id.y * parameters.slots + id.x] = fit;
}

fn sum_between(sky: u32, row: i32, columns: vec2i) -> vec2i {
    if u32(row) >= parameters.row_count || columns.y <= columns.x {
        return vec2i();
    }
    let len = i32(row_starts[row + 1] - row_starts[row] - FIT_GROUP);
    let places = sky * parameters.layer_len + row_starts[row] + vec2u(clamp(columns, vec2i(), vec2(len)));
    return totals[places.y] - totals[places.x];
}
