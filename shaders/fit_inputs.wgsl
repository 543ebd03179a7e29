// The buffers of the two shaders that fit.

@group(0) @binding(1) var<storage, read> layers: array<f32>;
@group(0) @binding(2) var<storage, read> skies: array<f32>;
@group(0) @binding(3) var<storage, read> row_starts: array<u32>;
@group(0) @binding(4) var<storage, read> groups: array<Group>;
@group(0) @binding(5) var<storage, read> runs: array<KernelRun>;
@group(0) @binding(6) var<storage, read> shares: array<f32>;
@group(0) @binding(7) var<storage, read_write> fits: array<Fit>;

// The steps along a kernel's run that lie in the map, from the first to the end, and then the place of step 0.
fn steps_in_map(group: Group, lane: u32, run: KernelRun) -> vec3i {
    let row = u32(i32(group.row) + run.row);
    if row >= parameters.row_count {
        return vec3i();
    }
    let column = i32(group.column + lane) + run.column;
    let end = min(i32(row_starts[row + 1] - row_starts[row] - FIT_GROUP) - column, i32(run.len));
    return vec3(max(-column, 0), end, i32(row_starts[row]) + column);
}
