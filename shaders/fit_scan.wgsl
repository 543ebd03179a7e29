// Turns one row of one null sky's totals into the sums before each place.

@group(0) @binding(1) var<storage, read> row_starts: array<u32>;
@group(0) @binding(2) var<storage, read_write> totals: array<vec2i>;

fn work(id: vec3u) {
    if id.x >= parameters.row_count {
        return;
    }
    let first = id.y * parameters.layer_len;
    var sum = vec2i();
    for (var place = first + row_starts[id.x]; place <= first + row_starts[id.x + 1] - FIT_GROUP; place++) {
        let own = totals[place];
        totals[place] = sum;
        sum += own;
    }
}
